//! One small household with fixed keys: the root admits a laptop, which admits a desktop.

use meshnode_proto::{
    Admission, Body, Certificate, Charter, EntityId, Event, Header, HouseholdId, Membership, Root,
    Salt, SigningKey, Statement, Time, VERSION, cbor,
    fold::{Fold, Rules},
};

pub const NOW: Time = Time(1_798_761_600_000);

pub struct Fixture {
    pub root: Root,
    pub household: HouseholdId,
    pub laptop: SigningKey,
    pub desktop: SigningKey,
    pub membership: Membership,
    /// The desktop creates an entity, and then changes it.
    pub events: [Event; 2],
    pub fold: Fold,
}

pub fn admit(household: HouseholdId, by: &SigningKey, key: &SigningKey, name: &str) -> Certificate {
    let admission =
        Admission::request(household, by.public(), key, format!("age1pq1{name}"), name.into());
    Certificate::issue(household, by, NOW, Statement::Admission(admission))
}

impl Fixture {
    pub fn new() -> Self {
        let root = Root::from_entropy(&[0; 32]);
        let household = root.household();
        let [laptop, desktop] = [1, 2].map(|byte| SigningKey::from_seed(&[byte; 32]));
        let charter =
            Statement::Charter(Charter { recovery: "age1pq1recovery".into(), id_key: root.id_key });
        let certificates = [
            Certificate::issue(household, &root.key, Time(0), charter),
            admit(household, &root.key, &laptop, "laptop"),
            admit(household, &laptop, &desktop, "desktop"),
        ];
        let mut rules = Rules::new();
        rules.insert("example.set", |_, payload, _| Some(payload.to_vec()));
        let mut fold = Fold::default();
        let mut previous = None;
        let events = [(1, "Leeds"), (2, "Porto")].map(|(seq, text)| {
            let mut header = Header {
                version: VERSION,
                household,
                author: desktop.public(),
                seq,
                previous,
                entity: EntityId::keyed(&root.id_key, "example", &"city"),
                parents: previous.into_iter().collect(),
                rule: "example.set".into(),
                time: NOW,
                body: Body::hash(b""),
                commitment: (seq == 2).then(|| vec![9; 16].into()),
            };
            let salt = Salt([seq as u8; 16]);
            let payload = cbor::encode(text);
            let before = fold.salted_hash(&salt);
            fold.apply(&rules, &header, Some(&payload));
            let after = fold.salted_hash(&salt);
            let body = cbor::encode(&Body {
                salt,
                payload: payload.into(),
                trigger: "cli".into(),
                before,
                after,
            });
            header.body = Body::hash(&body);
            let event = Event::sign(header, body, &desktop).unwrap();
            previous = Some(event.id());
            event
        });
        Self {
            membership: Membership::new(household, certificates),
            root,
            household,
            laptop,
            desktop,
            events,
            fold,
        }
    }
}
