//! Who is the owner on a channel, who is the public, and who is turned away. This reads no clock.

use meshnode_proto::{Digest, Domain, ShortDigest, Time};
use serde::{Deserialize, Serialize};

use super::{Deed, wire::Heard};
use crate::message::MAX_TEXT_BYTES;

const MINUTE: i64 = 60 * 1000;
const DAY: i64 = 24 * 60 * MINUTE;
const PIN_DIGITS: usize = 8;
const TRIES: u8 = 5;
const LOCK_OUT: i64 = 15 * MINUTE;
/// The public's messages are events, so it gets only this many a day, of this size.
const PUBLIC_MESSAGES: u32 = 200;
const PUBLIC_BYTES: usize = 4 << 10;

/// A channel's rules of entry, and their state.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Guard {
    /// Whether anyone is answered.
    pub is_public: bool,
    /// The only user who can log in. The first to give the PIN becomes that.
    pub owner: Option<String>,
    /// In milliseconds, how long a login lasts, and how long with no message.
    pub lasts: [i64; 2],
    pin: Option<Digest>,
    /// When the owner logged in, and last wrote.
    login: Option<[Time; 2]>,
    wrong: u8,
    locked_at: Option<Time>,
    /// A day, and how many of the public's messages it has had.
    public: (i64, u32),
    /// Who was last turned away, and when.
    refused: Option<(String, Time)>,
    /// Marks of the latest messages.
    heard: Vec<ShortDigest>,
}

/// What becomes of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Admission {
    /// What it comes to.
    pub deed: Deed,
    /// What its sender is told at once.
    pub reply: Option<&'static str>,
    /// Whether it may hold the PIN.
    pub is_secret: bool,
}

fn hash(pin: &str) -> Digest {
    Domain::new("pin").hash(&[pin.as_bytes()])
}

/// A clock that was set back ends whatever began in its future.
fn is_within(span: i64, since: Time, now: Time) -> bool {
    (-MINUTE..span).contains(&(now.0 - since.0))
}

impl Guard {
    /// One with no PIN yet.
    pub fn new(is_public: bool, owner: Option<String>, lasts: [i64; 2]) -> Self {
        Self { is_public, owner, lasts, ..Self::default() }
    }

    /// Makes a PIN from `random` bytes, and ends any login or lock-out.
    pub fn new_pin(&mut self, random: Digest) -> String {
        let number = random.0[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
        let pin = format!("{:0PIN_DIGITS$}", number % 10_u64.pow(PIN_DIGITS as u32));
        (self.pin, self.login, self.wrong, self.locked_at) = (Some(hash(&pin)), None, 0, None);
        pin
    }

    /// Whether the owner is logged in.
    pub fn is_logged_in(&self, now: Time) -> bool {
        self.login.is_some_and(|times| {
            times.iter().zip(self.lasts).all(|(since, span)| is_within(span, *since, now))
        })
    }

    fn log_in(&mut self, user: &str, pin: &str, now: Time) -> (Deed, &'static str) {
        const LOCKED: &str = "Too many PINs were wrong. Try again in 15 minutes.";
        if self.locked_at.is_some_and(|since| is_within(LOCK_OUT, since, now)) {
            return (Deed::Refused, LOCKED);
        } else if self.pin == Some(hash(pin)) {
            (self.owner, self.login, self.wrong) = (Some(user.to_owned()), Some([now; 2]), 0);
            return (Deed::Login, "You are logged in. /logout ends that.");
        }
        self.wrong = (self.wrong + 1) % TRIES;
        if self.wrong > 0 {
            return (Deed::WrongPin, "That is not the PIN.");
        }
        (self.locked_at, self.login) = (Some(now), None);
        (Deed::LockOut, LOCKED)
    }

    /// Two programs could tell each other off for ever, so nobody is told twice in a minute.
    fn refuse(&mut self, user: &str, why: &'static str, now: Time) -> (Deed, Option<&'static str>) {
        let last = self.refused.replace((user.to_owned(), now));
        (
            Deed::Refused,
            last.is_none_or(|(other, since)| other != user || !is_within(MINUTE, since, now))
                .then_some(why),
        )
    }

    /// Notes a message, and says whether it has just come before.
    pub fn is_repeat(&mut self, Heard { id, chat, .. }: &Heard) -> bool {
        let mark = Domain::new("heard").short_hash(&[&meshnode_proto::cbor::encode(&(id, chat))]);
        let is_repeat = self.heard.contains(&mark);
        self.heard.push(mark);
        self.heard.drain(..self.heard.len().saturating_sub(100));
        is_repeat
    }

    /// Decides on a message.
    pub fn admit(&mut self, Heard { user, text, private, .. }: &Heard, now: Time) -> Admission {
        let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        // In a group, a command ends with the name of its bot.
        let command = word.split('@').next().unwrap_or_default().to_lowercase();
        let mut runs =
            text.split(|c: char| !c.is_ascii_digit()).filter(|run| run.len() == PIN_DIGITS);
        let has_pin = runs.clone().any(|run| self.pin == Some(hash(run)));
        // What is said in a group is said to all of it, so nobody is the owner there.
        let may_log_in = *private && self.owner.as_ref().is_none_or(|owner| owner == user);
        let is_owner = may_log_in && self.owner.is_some();
        let is_in = is_owner && self.is_logged_in(now);
        // Until someone is in, whatever is like a login counts as one, so that no slip puts the PIN in the log.
        let is_spelt = |run: &&str| {
            *run == text.trim()
                || ["login", "pin"].iter().any(|it| text.to_lowercase().contains(it))
        };
        let is_unclaimed = self.owner.is_none() && runs.clone().next().is_some();
        let guess = runs
            .next()
            .filter(is_spelt)
            .filter(|_| may_log_in && !is_in)
            .or((command == "/login").then_some(rest));
        // Others' guesses are not looked at, or what became of a message would give the PIN away.
        let is_secret =
            guess.is_some() || is_unclaimed || has_pin && self.owner.as_ref() == Some(user);
        if self.public.0 != now.0 / DAY {
            self.public = (now.0 / DAY, 0);
        }
        let (deed, reply) = if let Some(guess) = guess.filter(|_| may_log_in) {
            let (deed, reply) =
                self.log_in(user, &String::from_iter(guess.split_whitespace()), now);
            (deed, Some(reply))
        } else if is_secret {
            self.refuse(
                user,
                "Only the owner can log in, with /login and the PIN, in a private chat.",
                now,
            )
        } else if is_owner && command == "/logout" {
            self.login = None;
            (Deed::Logout, Some("You are logged out."))
        } else if is_owner && !is_in {
            (
                Deed::Refused,
                Some(
                    "You are not logged in. Send /login and your PIN, and then your message again.",
                ),
            )
        } else if !is_in && !self.is_public {
            self.refuse(
                user,
                "This assistant is private. Its owner logs in with /login and the PIN.",
                now,
            )
        } else if command == "/start" || text.trim().is_empty() {
            (Deed::Refused, Some("Write your message as text."))
        } else if text.len() > if is_in { MAX_TEXT_BYTES } else { PUBLIC_BYTES } {
            (Deed::Refused, Some("That is too long."))
        } else if is_in {
            self.login = self.login.map(|[since, _]| [since, now]);
            (Deed::OwnerMessage, None)
        } else if self.public.1 >= PUBLIC_MESSAGES {
            self.refuse(user, "This assistant has had all the messages that it takes today.", now)
        } else {
            self.public.1 += 1;
            (Deed::PublicMessage, None)
        };
        Admission { deed, reply, is_secret }
    }
}

#[test]
fn logins_expire_and_wrong_pins_lock_out_and_no_one_else_is_the_owner() {
    use Deed::*;
    let mut guard = Guard::new(true, None, [60 * MINUTE, 20 * MINUTE]);
    let pin = guard.new_pin(Digest([7; 32]));
    let (login, chatty) = (&*format!("/Login@bot {pin}"), &*format!("my PIN is {pin}."));
    let bare = &*format!("here: {pin}");
    let wrong = (0, "1", true, "/login 1", WrongPin);
    let story = [
        (0, "1", false, bare, Refused),
        (0, "1", true, bare, Refused),
        wrong,
        wrong,
        wrong,
        wrong,
        (0, "1", true, "00000000", LockOut),
        (14, "1", true, login, Refused),
        (15, "1", false, login, Refused),
        (15, "1", true, login, Login),
        (15, "2", true, login, Refused),
        (15, "2", true, chatty, PublicMessage),
        (15, "1", true, chatty, Refused),
        (15, "1", false, "hi", PublicMessage),
        (34, "1", true, "hi", OwnerMessage),
        (54, "1", true, "hi", Refused),
        (54, "1", true, chatty, Login),
        (73, "1", true, "hi", OwnerMessage),
        (92, "1", true, "hi", OwnerMessage),
        (111, "1", true, "hi", OwnerMessage),
        (114, "1", true, "hi", Refused),
        (114, "1", true, login, Login),
        (114, "1", true, "/logout", Logout),
        (114, "1", true, "hi", Refused),
    ];
    let flood = (2..=PUBLIC_MESSAGES).map(|count| {
        (200, "3", true, "hi", if count < PUBLIC_MESSAGES { PublicMessage } else { Refused })
    });
    for (minute, user, private, text, deed) in story.into_iter().chain(flood) {
        let heard = Heard { user: user.into(), text: text.into(), private, ..Heard::default() };
        assert_eq!(guard.admit(&heard, Time(minute * MINUTE)).deed, deed, "{text} at {minute}");
    }
}
