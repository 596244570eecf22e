use std::sync::Arc;

use meshnode_error::{Result, UnknownName};
use meshnode_proto::{Digest, PublicKey, Time};
use meshnode_store::{Ambient, Home, Phrase, Registry, Store, Writer};

use super::{Actor, Obstacle};
use crate::{
    Approval, Definition, Edit, JobState, Placement, Plan, Program, Refusal, Status, Steer, Trigger,
};

fn owner() -> Actor {
    Actor::default()
}

fn agent(name: &str) -> Actor {
    Actor { agent: Some(name.to_owned()), context: None }
}

fn at_work(actor: Actor) -> Actor {
    Actor { context: Some("work".to_owned()), ..actor }
}

/// Runs `test` in one transaction of a new household's only device.
fn in_household(test: impl FnOnce(&mut Writer) -> Result<()>) {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::new(folder.path().join("home"));
    let registry = Arc::new(crate::register(Registry::default()));
    let mut ambient = Ambient::simulated(|| Time(1_800_000_000_000), 1);
    let phrase = Phrase::generate(&mut ambient.rng);
    let nothing = |_: &mut Writer| -> Result<()> { Ok(()) };
    let mut store =
        Store::found(home, registry, ambient, &phrase, "laptop".into(), nothing).unwrap();
    store.write("test", test).unwrap();
}

/// A one-off job for any device, which runs `script` or else a shell.
fn definition(script: Option<&str>) -> Definition {
    let program = Program { script: script.map(str::to_owned), words: vec!["sh".to_owned()] };
    let trigger = Trigger::Once(Time(1_900_000_000_000));
    Definition { directory: "/".to_owned(), ..Definition::new(trigger, program, Placement::Any) }
}

fn add(writer: &mut Writer, actor: &Actor, name: &str, script: Option<&str>) -> Result<Plan> {
    let id = actor.add_job(writer, name, definition(script), false)?;
    Ok(Plan::held(writer, id)?)
}

#[test]
fn an_agent_changes_only_what_it_made_and_a_context_only_what_was_made_in_it() {
    let may_change = |actor: Actor, maker: Actor| actor.check_may_change(&maker.as_maker()).is_ok();
    assert!(may_change(owner(), at_work(agent("ada"))));
    assert!(may_change(agent("ada"), agent("ada")));
    assert!(may_change(agent("ada"), at_work(agent("ada"))));
    assert!(!may_change(agent("ada"), agent("bo")));
    assert!(!may_change(agent("ada"), owner()));
    assert!(!may_change(at_work(owner()), owner()));
    assert!(!may_change(at_work(agent("ada")), agent("ada")));
}

#[test]
fn only_a_job_that_is_all_the_owner_s_own_is_approved_by_adding_it() {
    in_household(|writer| {
        owner().add_script(writer, "own.sh", "true", String::new())?;
        agent("ada").add_script(writer, "ada.sh", "true", String::new())?;
        for (actor, name, script, is_approved) in [
            (owner(), "command", None, true),
            (owner(), "own-script", Some("own.sh"), true),
            (owner(), "agent-s-script", Some("ada.sh"), false),
            (agent("ada"), "agent-s-command", None, false),
            (agent("ada"), "owner-s-script", Some("own.sh"), false),
        ] {
            let plan = add(writer, &actor, name, script)?;
            assert_eq!(Approval::of(writer, &plan)?.is_some(), is_approved, "{name}");
            assert_eq!(plan.awaits_approval_here(writer)?, !is_approved, "{name}");
        }
        Ok(())
    });
}

#[test]
fn changing_a_job_or_its_script_voids_the_approval() {
    in_household(|writer| {
        let plan = add(writer, &owner(), "edited", None)?;
        assert_eq!(Status::of(writer, &plan)?.state, JobState::Scheduled);
        let edit = Edit { overlap: Some(true), ..Edit::default() };
        let edited = owner().edit_job(writer, &plan, &edit)?;
        assert_eq!(Status::of(writer, &edited)?.state, JobState::Waiting);
        let refused = edited.ask_to_run(writer, None).unwrap_err();
        assert!(matches!(refused.find(), Some(Refusal::NotApproved(_))));

        owner().add_script(writer, "own.sh", "true", String::new())?;
        let plan = add(writer, &owner(), "scripted", Some("own.sh"))?;
        owner().replace_script(writer, "own.sh", "false", None)?;
        assert!(Plan::held(writer, plan.id)?.awaits_approval_here(writer)?);
        Ok(())
    });
}

#[test]
fn a_job_is_approved_only_as_it_was_shown_and_where_it_is_placed() {
    in_household(|writer| {
        owner().add_script(writer, "own.sh", "true", String::new())?;
        let mut plan = add(writer, &agent("ada"), "backup", Some("own.sh"))?;
        let here = writer.device;
        assert_eq!(owner().obstacle_to_approval(&plan, here, plan.digest), None);

        let stale = owner().obstacle_to_approval(&plan, here, Digest([0; 32]));
        assert_eq!(stale, Some(Obstacle::Changed));
        let hidden = at_work(owner()).obstacle_to_approval(&plan, here, plan.digest);
        assert_eq!(hidden, Some(Obstacle::ScriptHiddenBy("work".to_owned())));

        let other = PublicKey([7; 32]);
        plan.job.definition.placement = Placement::Device(other);
        let elsewhere = owner().obstacle_to_approval(&plan, here, plan.digest);
        assert_eq!(elsewhere, Some(Obstacle::PlacedOn(other)));
        Ok(())
    });
}

#[test]
fn a_context_is_not_told_the_names_of_other_jobs() {
    in_household(|writer| {
        add(writer, &owner(), "backup", None)?;
        let error = at_work(owner()).find_job(writer, "backup").unwrap_err();
        assert!(error.find::<UnknownName>().unwrap().known.is_empty());
        Ok(())
    });
}

#[test]
fn a_cancelled_one_off_is_paused_and_a_removed_job_is_read_only_by_its_id() {
    in_household(|writer| {
        let plan = add(writer, &owner(), "backup", None)?;
        plan.steer(writer, Steer::Cancel)?;
        assert!(owner().find_job(writer, " Backup ")?.job.paused);

        plan.steer(writer, Steer::Remove)?;
        let id = plan.id.to_string();
        assert!(owner().find_job(writer, "backup").is_err());
        assert!(owner().find_job(writer, &id)?.job.removed);
        let refused = owner().find_job_to_change(writer, &id).unwrap_err();
        assert!(matches!(refused.find(), Some(Refusal::Removed(_))));
        Ok(())
    });
}

#[test]
fn a_script_is_changed_only_by_its_maker_or_the_owner_and_kept_while_a_job_runs_it() {
    in_household(|writer| {
        agent("ada").add_script(writer, "ada.sh", "true", "Does nothing".to_owned())?;
        let taken = agent("bo").add_script(writer, "ada.sh", "false", String::new()).unwrap_err();
        assert!(matches!(taken.find(), Some(Refusal::ScriptExists(_))));
        let foreign = agent("bo").replace_script(writer, "ada.sh", "false", None).unwrap_err();
        assert!(matches!(foreign.find(), Some(Refusal::NotItsOwn)));

        owner().replace_script(writer, "ada.sh", "false", None)?;
        assert_eq!(owner().find_script(writer, "ada.sh")?.1.description, "Does nothing");
        let taken_over = agent("ada").remove_script(writer, "ada.sh").unwrap_err();
        assert!(matches!(taken_over.find(), Some(Refusal::NotItsOwn)));

        add(writer, &owner(), "nothing", Some("ada.sh"))?;
        let in_use = owner().remove_script(writer, "ada.sh").unwrap_err();
        assert!(matches!(in_use.find(), Some(Refusal::ScriptInUse(_))));
        Ok(())
    });
}
