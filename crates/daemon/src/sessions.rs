//! Who is signed in to the dashboard. It is kept in memory, so it ends with the daemon.

use std::collections::BTreeMap;

use meshnode_operations::{control::Outlook, ops::secret_hash};
use meshnode_proto::{Digest, Time};
use meshnode_store::Ambient;

/// A link's code ends up in the browser's history, so it is brief and works once.
const CODE_MILLIS: i64 = 5 * 60_000;
const SESSION_MILLIS: i64 = 24 * 3_600_000;

/// Secrets, by their hashes, with when each ends.
#[derive(Default)]
struct Secrets(BTreeMap<Digest, (Time, Outlook)>);

impl Secrets {
    fn issue(&mut self, outlook: Outlook, millis: i64, ambient: &mut Ambient) -> String {
        let (secret, now) = (Digest::random(&mut ambient.rng).to_string(), ambient.now());
        self.0.retain(|_, (end, _)| now < *end);
        self.0.insert(secret_hash(&secret), (now.plus(millis), outlook));
        secret
    }

    fn find(&self, secret: &str, now: Time) -> Option<Outlook> {
        self.0
            .get(&secret_hash(secret))
            .filter(|(end, _)| now < *end)
            .map(|(_, outlook)| outlook.clone())
    }
}

pub(super) struct Sessions {
    ambient: Ambient,
    codes: Secrets,
    open: Secrets,
}

impl Sessions {
    pub fn new(ambient: Ambient) -> Self {
        Self { ambient, codes: Secrets::default(), open: Secrets::default() }
    }

    /// A code for a link.
    pub fn invite(&mut self, outlook: Outlook) -> String {
        self.codes.issue(outlook, CODE_MILLIS, &mut self.ambient)
    }

    /// Spends `code`, and gives a session's secret.
    pub fn sign_in(&mut self, code: &str) -> Option<String> {
        let outlook = self.codes.find(code, self.ambient.now())?;
        self.codes.0.remove(&secret_hash(code));
        Some(self.open.issue(outlook, SESSION_MILLIS, &mut self.ambient))
    }

    pub fn of(&self, secret: &str) -> Option<Outlook> {
        self.open.find(secret, self.ambient.now())
    }

    /// For when the port is given up, since a page would send its secret to whoever takes it next.
    pub fn end_all(&mut self) {
        (self.codes, self.open) = Default::default();
    }
}

#[test]
fn a_code_works_once_and_briefly_and_a_session_for_a_day() {
    use std::sync::{
        Arc,
        atomic::{AtomicI64, Ordering::Relaxed},
    };
    let now = Arc::new(AtomicI64::new(0));
    let clock = now.clone();
    let mut sessions = Sessions::new(Ambient::simulated(move || Time(clock.load(Relaxed)), 1));
    let [code, late] = [(); 2].map(|()| sessions.invite(Outlook::default()));
    assert_eq!(sessions.of(&code), None);
    let secret = sessions.sign_in(&code).unwrap();
    assert_eq!([sessions.sign_in(&code), sessions.sign_in(&secret)], [None, None]);
    now.store(5 * 60_000, Relaxed);
    assert_eq!(sessions.sign_in(&late), None);
    assert!(sessions.of(&secret).is_some());
    now.store(24 * 3_600_000, Relaxed);
    assert_eq!(sessions.of(&secret), None);
}
