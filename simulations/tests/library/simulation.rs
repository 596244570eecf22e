//! The simulator, as CI runs it.

use meshnode_simulations::simulation::{Story, run_all};

#[test]
fn a_few_hundred_stories_end_well() {
    if let Some((seed, failure)) = run_all(0..200).first() {
        panic!("seed {seed}: {failure}\n{}", Story::new(*seed).shrunk().command());
    }
}

#[test]
fn the_same_seed_gives_the_same_trace() {
    for seed in 1000..1010 {
        assert_eq!(Story::new(seed).run(), Story::new(seed).run());
    }
}
