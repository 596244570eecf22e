//! Who is signed in to the dashboard. That is kept in memory, so it ends with the daemon.
//!
//! `meshnode dashboard` gets a link with a *code*. The page trades the code for a *session secret*,
//! which it then sends as its token.

use std::collections::BTreeMap;

use meshnode_operations::{control::Outlook, ops::secret_hash};
use meshnode_proto::{
    Digest, Time,
    millis::{DAY, MINUTE},
};
use meshnode_store::Ambient;

/// A link's code ends up in the browser's history, so it is brief and works once.
const CODE_MILLIS: i64 = 5 * MINUTE;
const SESSION_MILLIS: i64 = DAY;

/// What a secret lets its holder see, and until when.
struct Grant {
    outlook: Outlook,
    expires: Time,
}

/// Secrets of one sort, by their hashes.
#[derive(Default)]
struct Secrets(BTreeMap<Digest, Grant>);

impl Secrets {
    /// Makes a secret that lasts for `millis`, and forgets those that have expired.
    fn issue(&mut self, outlook: Outlook, millis: i64, ambient: &mut Ambient) -> String {
        let secret = Digest::random(&mut ambient.rng).to_string();
        let now = ambient.now();
        self.0.retain(|_, grant| now < grant.expires);
        self.0.insert(secret_hash(&secret), Grant { outlook, expires: now.plus(millis) });
        secret
    }

    fn find(&self, secret: &str, now: Time) -> Option<Outlook> {
        let grant = self.0.get(&secret_hash(secret))?;
        (now < grant.expires).then(|| grant.outlook.clone())
    }

    fn revoke(&mut self, secret: &str) {
        self.0.remove(&secret_hash(secret));
    }
}

/// The codes and session secrets that have been given out.
pub(crate) struct SignIns {
    ambient: Ambient,
    codes: Secrets,
    sessions: Secrets,
}

impl SignIns {
    pub fn new(ambient: Ambient) -> Self {
        Self { ambient, codes: Secrets::default(), sessions: Secrets::default() }
    }

    /// Makes a code for a link.
    pub fn new_code(&mut self, outlook: Outlook) -> String {
        self.codes.issue(outlook, CODE_MILLIS, &mut self.ambient)
    }

    /// Spends `code`, and gives a session secret.
    pub fn sign_in(&mut self, code: &str) -> Option<String> {
        let outlook = self.codes.find(code, self.ambient.now())?;
        self.codes.revoke(code);
        Some(self.sessions.issue(outlook, SESSION_MILLIS, &mut self.ambient))
    }

    /// What the holder of a session `secret` chose to look at, if the secret is good.
    pub fn outlook_of(&self, secret: &str) -> Option<Outlook> {
        self.sessions.find(secret, self.ambient.now())
    }

    /// Revokes every code and session secret.
    pub fn end_all(&mut self) {
        self.codes = Secrets::default();
        self.sessions = Secrets::default();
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
    let mut sign_ins = SignIns::new(Ambient::simulated(move || Time(clock.load(Relaxed)), 1));
    let code = sign_ins.new_code(Outlook::default());
    let late = sign_ins.new_code(Outlook::default());
    assert_eq!(sign_ins.outlook_of(&code), None);
    let secret = sign_ins.sign_in(&code).unwrap();
    assert_eq!([sign_ins.sign_in(&code), sign_ins.sign_in(&secret)], [None, None]);
    now.store(5 * 60_000, Relaxed);
    assert_eq!(sign_ins.sign_in(&late), None);
    assert!(sign_ins.outlook_of(&secret).is_some());
    now.store(DAY, Relaxed);
    assert_eq!(sign_ins.outlook_of(&secret), None);
}
