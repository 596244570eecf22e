use meshnode_proto::{
    SigningKey, Ticket, TicketError, Time,
    pairing::{Answer, Invitation, Joiner, Refusal},
};
use rand::{SeedableRng, rngs::StdRng};

use crate::fixture::{Fixture, NOW};

struct Pairing {
    f: Fixture,
    invitation: Invitation,
    rng: StdRng,
}

impl Pairing {
    fn new() -> Self {
        let f = Fixture::new();
        let mut rng = StdRng::seed_from_u64(1);
        let ticket = Ticket::new(f.household, f.laptop.public(), NOW, &mut rng);
        Self { f, invitation: Invitation { ticket, used_by: None }, rng }
    }

    fn joiner(&self, seed: u8) -> Joiner {
        Joiner::new(
            self.invitation.ticket.clone(),
            &SigningKey::from_seed(&[seed; 32]),
            "age".into(),
            "Desktop".into(),
        )
    }

    fn answer(&mut self, joiner: &Joiner, now: Time) -> Option<Answer> {
        let sealed = joiner.sealed_request(&mut self.rng);
        self.invitation.handle_request(
            &sealed,
            &self.f.membership,
            &self.f.laptop,
            now,
            &mut self.rng,
        )
    }

    fn refusal(&mut self, joiner: &Joiner, now: Time) -> Option<Refusal> {
        let Some(Answer::Refuse(sealed)) = self.answer(joiner, now) else { return None };
        assert_eq!(self.joiner(99).handle_refusal(&sealed), None, "a refusal is for one joiner");
        joiner.handle_refusal(&sealed)
    }
}

#[test]
fn a_ticket_admits_one_device_under_a_free_name() {
    let mut pairing = Pairing::new();
    let first = pairing.joiner(10);
    let second = pairing.joiner(11);
    let Some(Answer::Admit(admission)) = pairing.answer(&first, NOW) else {
        panic!("not admitted")
    };
    let earlier = || pairing.f.membership.certificates().cloned();
    assert!(first.handle_certificates(earlier().collect()).is_none());
    let membership = first.handle_certificates(earlier().chain([*admission]).collect()).unwrap();
    assert_eq!(membership.device(first.request.device).unwrap().name, "Desktop-2");

    assert!(matches!(pairing.answer(&first, NOW.plus(1)), Some(Answer::Repeated)));
    assert_eq!(pairing.refusal(&second, NOW), Some(Refusal::Used));
}

#[test]
fn late_requests_and_old_keys_are_refused() {
    let mut pairing = Pairing::new();
    assert_eq!(pairing.refusal(&pairing.joiner(10), NOW.plus(1)), Some(Refusal::Expired));
    assert_eq!(pairing.refusal(&pairing.joiner(2), NOW), Some(Refusal::Invalid));
    assert_eq!(pairing.invitation.used_by, None);
}

#[test]
fn a_request_without_the_secret_gets_no_answer() {
    let mut pairing = Pairing::new();
    let guess = Ticket::new(pairing.f.household, pairing.f.laptop.public(), NOW, &mut pairing.rng);
    assert!(pairing.answer(&Joiner { ticket: guess, ..pairing.joiner(10) }, NOW).is_none());
}

#[test]
fn a_ticket_survives_wrapping_and_case_but_not_a_typo() {
    let ticket = Pairing::new().invitation.ticket;
    let text = ticket.to_string();
    assert_eq!(
        format!(" {}\r\n  {}\n", &text[..70], text[70..].to_uppercase()).parse(),
        Ok(ticket)
    );
    for index in 4..text.len() {
        assert_eq!(text[..index].parse::<Ticket>(), Err(TicketError::Mistyped));
        let other = if &text[index..=index] == "a" { "b" } else { "a" };
        assert_eq!(
            [&text[..index], other, &text[index + 1..]].concat().parse::<Ticket>(),
            Err(TicketError::Mistyped)
        );
    }
}
