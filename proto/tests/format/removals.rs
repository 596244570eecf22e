//! Which of several removals of one device count.

use meshnode_proto::{
    Certificate, CertificateId, EventId, MAX_LISTED, Membership, Removal, SigningKey, Standing,
    Statement,
};

use crate::fixture::{Fixture, NOW, admit};

/// The fixture's household, with a phone below its desktop.
struct Tree {
    fixture: Fixture,
    phone: SigningKey,
}

impl Tree {
    fn new() -> Self {
        Self { fixture: Fixture::new(), phone: SigningKey::from_seed(&[3; 32]) }
    }

    fn sign(&self, issuer: &SigningKey, removal: Removal) -> Certificate {
        Certificate::issue(self.fixture.household, issuer, NOW, Statement::Removal(removal))
    }

    fn remove_phone(&self, issuer: &SigningKey, known: &[&Certificate]) -> Certificate {
        let known = known.iter().map(|removal| removal.id()).collect();
        self.sign(issuer, Removal::new(self.phone.public(), Vec::new(), Vec::new(), known))
    }

    #[track_caller]
    fn assert_counted(&self, held: &[&Certificate], counted: &[&Certificate]) {
        let Fixture { household, desktop, membership, .. } = &self.fixture;
        let mut certificates: Vec<_> = membership.certificates().cloned().collect();
        certificates.push(admit(*household, desktop, &self.phone, "phone"));
        certificates.extend(held.iter().copied().cloned());
        let expected = Standing::Removed(counted.iter().map(|removal| removal.id()).collect());
        let membership = Membership::new(*household, certificates);
        assert_eq!(membership.standing(self.phone.public()), Some(&expected));
    }
}

#[test]
fn a_higher_removal_overrides_only_those_that_it_knew_of() {
    let tree = Tree::new();
    let lower = tree.remove_phone(&tree.fixture.desktop, &[]);
    let unaware = tree.remove_phone(&tree.fixture.root.key, &[]);
    let aware = tree.remove_phone(&tree.fixture.root.key, &[&lower]);
    tree.assert_counted(&[&lower, &unaware], &[&unaware, &lower]);
    tree.assert_counted(&[&lower, &aware], &[&aware]);
}

#[test]
fn a_lower_removal_overrides_no_higher_one() {
    let tree = Tree::new();
    let higher = tree.remove_phone(&tree.fixture.laptop, &[]);
    let lower = tree.remove_phone(&tree.fixture.desktop, &[&higher]);
    tree.assert_counted(&[&higher, &lower], &[&higher, &lower]);
}

#[test]
fn an_overridden_removal_overrides_nothing() {
    let tree = Tree::new();
    let lowest = tree.remove_phone(&tree.fixture.desktop, &[]);
    let middle = tree.remove_phone(&tree.fixture.laptop, &[&lowest]);
    let highest = tree.remove_phone(&tree.fixture.root.key, &[&middle]);
    tree.assert_counted(&[&lowest, &middle, &highest], &[&highest, &lowest]);
}

#[test]
fn a_self_removal_never_narrows_one_from_above() {
    let tree = Tree::new();
    let own = tree.remove_phone(&tree.phone, &[]);
    let above = tree.remove_phone(&tree.fixture.desktop, &[]);
    tree.assert_counted(&[&own], &[&own]);
    tree.assert_counted(&[&own, &above], &[&above]);
}

#[test]
fn a_released_removal_still_overrides_all_lower_ones() {
    let tree = Tree::new();
    let lower = tree.remove_phone(&tree.fixture.desktop, &[]);
    let undivided = Removal { device: tree.phone.public(), events: vec![], certificates: vec![] };
    let released = tree.sign(&tree.fixture.root.key, undivided);
    tree.assert_counted(&[&lower, &released], &[&released]);
}

#[test]
fn a_removal_with_too_much_to_list_is_still_valid() {
    let tree = Tree::new();
    let many = vec![CertificateId([1; 32]); 2 * MAX_LISTED];
    let removal = Removal::new(tree.phone.public(), vec![EventId([1; 32])], many.clone(), many);
    assert!(removal.overrides(CertificateId([1; 32])));
    assert!(!removal.overrides(CertificateId([2; 32])));
    assert_eq!(tree.sign(&tree.fixture.laptop, removal).verify(tree.fixture.household), Ok(()));
}
