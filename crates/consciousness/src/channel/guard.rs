//! Decides who is the owner on a channel, who is the public, and who is turned away.
//!
//! This module reads no clock: the time is passed in.

use meshnode_proto::{
    Digest, Domain, ShortDigest, Time,
    millis::{DAY, MINUTE},
};
use serde::{Deserialize, Serialize};

use super::{ChannelEvent, wire::Heard};
use crate::message::MAX_TEXT_BYTES;

const PIN_DIGITS: usize = 8;
/// This many wrong PINs in a row start a lock-out.
const MAX_WRONG_PINS: u8 = 5;
const LOCK_OUT: i64 = 15 * MINUTE;
/// The public's messages become events in the log, so it may send only this many a day.
const MAX_PUBLIC_MESSAGES: u32 = 200;
const MAX_PUBLIC_BYTES: usize = 4 << 10;
/// How many of the latest messages are remembered, to recognise one that is delivered twice.
const REMEMBERED_MESSAGES: usize = 100;

/// A channel's rules of entry, and their state.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Guard {
    /// Whether people other than the owner are answered.
    pub is_public: bool,
    /// The only user who can log in. If there is none, the first to give the PIN becomes the owner.
    pub owner: Option<String>,
    /// How long a login lasts, in milliseconds: `[at most, without a message]`.
    pub lasts: [i64; 2],
    /// The hash of the PIN.
    pin: Option<Digest>,
    /// When the owner `[logged in, last wrote]`.
    login: Option<[Time; 2]>,
    /// How many PINs have been wrong since the last login or lock-out.
    wrong: u8,
    /// When the latest lock-out began.
    locked_at: Option<Time>,
    /// A day, counted from 1970, and how many of the public's messages were taken in on it.
    public: (i64, u32),
    /// Who was last turned away, and when.
    refused: Option<(String, Time)>,
    /// Hashes of the latest messages' ids.
    heard: Vec<ShortDigest>,
}

/// The guard's decision on a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Admission {
    /// What the message counts as.
    pub deed: ChannelEvent,
    /// What the sender is told at once.
    pub reply: Option<&'static str>,
    /// Whether the message may hold the PIN.
    pub is_secret: bool,
}

impl Admission {
    fn silent(deed: ChannelEvent) -> Self {
        Self { deed, reply: None, is_secret: false }
    }

    fn with_reply(deed: ChannelEvent, reply: &'static str) -> Self {
        Self { deed, reply: Some(reply), is_secret: false }
    }
}

/// Who sent a message, as far as the guard knows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sender {
    LoggedInOwner,
    LoggedOutOwner,
    /// Someone in a private chat, on a channel that has no owner yet.
    PossibleOwner,
    Public,
}

fn hash_pin(pin: &str) -> Digest {
    Domain::new("pin").hash(&[pin.as_bytes()])
}

/// Whether less than `span` has passed between `since` and `now`.
///
/// If the clock was set back by over a minute, whatever began in its future has ended.
fn is_within(span: i64, since: Time, now: Time) -> bool {
    (-MINUTE..span).contains(&(now.0 - since.0))
}

/// Splits `text` into its first word, in lower case, and the rest.
fn split_command(text: &str) -> (String, &str) {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    // In a group, a command ends with the name of its bot: `/login@bot`.
    let command = word.split('@').next().unwrap_or_default();
    (command.to_lowercase(), rest)
}

/// The runs of digits in `text` that are as long as a PIN.
fn possible_pins(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit()).filter(|digits| digits.len() == PIN_DIGITS)
}

/// The first possible PIN in `text`, if it is the whole text or the text speaks of logging in.
fn informal_login(text: &str) -> Option<&str> {
    let digits = possible_pins(text).next()?;
    let lower_case = text.to_lowercase();
    let mentions_login = lower_case.contains("login") || lower_case.contains("pin");
    (digits == text.trim() || mentions_login).then_some(digits)
}

impl Guard {
    /// Makes a guard that has no PIN yet.
    pub fn new(is_public: bool, owner: Option<String>, lasts: [i64; 2]) -> Self {
        Self { is_public, owner, lasts, ..Self::default() }
    }

    /// Makes a PIN from `random` bytes, and ends any login or lock-out.
    pub fn new_pin(&mut self, random: Digest) -> String {
        let number = random.0[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte));
        let pin = format!("{:0PIN_DIGITS$}", number % 10_u64.pow(PIN_DIGITS as u32));
        self.pin = Some(hash_pin(&pin));
        self.login = None;
        self.wrong = 0;
        self.locked_at = None;
        pin
    }

    /// Whether the owner is logged in.
    pub fn is_logged_in(&self, now: Time) -> bool {
        let Some([logged_in, last_wrote]) = self.login else { return false };
        let [max_age, max_idle] = self.lasts;
        is_within(max_age, logged_in, now) && is_within(max_idle, last_wrote, now)
    }

    /// Remembers a message, and says whether it has come before.
    pub fn is_repeat(&mut self, Heard { id, chat, .. }: &Heard) -> bool {
        let hash = Domain::new("heard").short_hash(&[&meshnode_proto::cbor::encode(&(id, chat))]);
        let is_repeat = self.heard.contains(&hash);
        self.heard.push(hash);
        let excess = self.heard.len().saturating_sub(REMEMBERED_MESSAGES);
        self.heard.drain(..excess);
        is_repeat
    }

    /// Decides what becomes of a message.
    pub fn admit(&mut self, heard: &Heard, now: Time) -> Admission {
        let Heard { user, text, .. } = heard;
        let sender = self.sender_of(heard, now);
        let (command, argument) = split_command(text);
        self.reset_daily_count(now);

        // Until someone is in, whatever looks like a login counts as one, so that no slip puts the
        // PIN in the log.
        let mut guess = match sender {
            Sender::LoggedOutOwner | Sender::PossibleOwner => informal_login(text),
            Sender::LoggedInOwner | Sender::Public => None,
        };
        if guess.is_none() && command == "/login" {
            guess = Some(argument);
        }

        let is_secret = guess.is_some() || self.may_hold_pin(heard);
        let admission = if let Some(guess) = guess
            && sender != Sender::Public
        {
            let pin: String = guess.split_whitespace().collect();
            self.log_in(user, &pin, now)
        } else if is_secret {
            let why = "Only the owner can log in, with /login and the PIN, in a private chat.";
            self.refuse(user, why, now)
        } else {
            self.admit_ordinary(heard, sender, &command, now)
        };
        Admission { is_secret, ..admission }
    }

    fn sender_of(&self, heard: &Heard, now: Time) -> Sender {
        // What is said in a group is said to all of it, so nobody is the owner there.
        if !heard.private {
            return Sender::Public;
        }
        match &self.owner {
            None => Sender::PossibleOwner,
            Some(owner) if *owner != heard.user => Sender::Public,
            Some(_) if self.is_logged_in(now) => Sender::LoggedInOwner,
            Some(_) => Sender::LoggedOutOwner,
        }
    }

    /// Starts the count of the public's messages again if the day has changed.
    fn reset_daily_count(&mut self, now: Time) {
        let today = now.0 / DAY;
        let (counted_day, _) = self.public;
        if counted_day != today {
            self.public = (today, 0);
        }
    }

    /// Whether a message that is not a login must still be kept out of the log.
    ///
    /// Only the owner's digits are compared with the PIN. Otherwise a stranger could learn the PIN
    /// from what became of their messages.
    fn may_hold_pin(&self, heard: &Heard) -> bool {
        let mut candidates = possible_pins(&heard.text);
        match &self.owner {
            None => candidates.next().is_some(),
            Some(owner) if *owner == heard.user => candidates.any(|digits| self.is_pin(digits)),
            Some(_) => false,
        }
    }

    fn is_pin(&self, guess: &str) -> bool {
        self.pin == Some(hash_pin(guess))
    }

    fn log_in(&mut self, user: &str, pin: &str, now: Time) -> Admission {
        const LOCKED: &str = "Too many PINs were wrong. Try again in 15 minutes.";
        if self.locked_at.is_some_and(|since| is_within(LOCK_OUT, since, now)) {
            return Admission::with_reply(ChannelEvent::Refused, LOCKED);
        }
        if self.is_pin(pin) {
            self.owner = Some(user.to_owned());
            self.login = Some([now, now]);
            self.wrong = 0;
            return Admission::with_reply(
                ChannelEvent::Login,
                "You are logged in. /logout ends that.",
            );
        }
        self.wrong += 1;
        if self.wrong < MAX_WRONG_PINS {
            return Admission::with_reply(ChannelEvent::WrongPin, "That is not the PIN.");
        }
        self.wrong = 0;
        self.locked_at = Some(now);
        self.login = None;
        Admission::with_reply(ChannelEvent::LockOut, LOCKED)
    }

    /// Decides on a message that has nothing to do with the PIN.
    fn admit_ordinary(
        &mut self,
        heard: &Heard,
        sender: Sender,
        command: &str,
        now: Time,
    ) -> Admission {
        let Heard { user, text, .. } = heard;
        let is_logged_in = sender == Sender::LoggedInOwner;
        let is_owner = is_logged_in || sender == Sender::LoggedOutOwner;
        if is_owner && command == "/logout" {
            self.login = None;
            return Admission::with_reply(ChannelEvent::Logout, "You are logged out.");
        }
        if sender == Sender::LoggedOutOwner {
            let why =
                "You are not logged in. Send /login and your PIN, and then your message again.";
            return Admission::with_reply(ChannelEvent::Refused, why);
        }
        if !is_logged_in && !self.is_public {
            let why = "This assistant is private. Its owner logs in with /login and the PIN.";
            return self.refuse(user, why, now);
        }
        if command == "/start" || text.trim().is_empty() {
            return Admission::with_reply(ChannelEvent::Refused, "Write your message as text.");
        }
        let max_bytes = if is_logged_in { MAX_TEXT_BYTES } else { MAX_PUBLIC_BYTES };
        if text.len() > max_bytes {
            return Admission::with_reply(ChannelEvent::Refused, "That is too long.");
        }
        if is_logged_in {
            self.login = self.login.map(|[logged_in, _]| [logged_in, now]);
            return Admission::silent(ChannelEvent::OwnerMessage);
        }
        let (_, count_today) = &mut self.public;
        if *count_today >= MAX_PUBLIC_MESSAGES {
            let why = "This assistant has had all the messages that it takes today.";
            return self.refuse(user, why, now);
        }
        *count_today += 1;
        Admission::silent(ChannelEvent::PublicMessage)
    }

    /// Turns `user` away. Two programs could refuse each other for ever, so a user who was also
    /// refused within the last minute gets no reply.
    fn refuse(&mut self, user: &str, why: &'static str, now: Time) -> Admission {
        let previous = self.refused.replace((user.to_owned(), now));
        let was_just_refused = previous.is_some_and(|(previous_user, since)| {
            previous_user == user && is_within(MINUTE, since, now)
        });
        if was_just_refused {
            Admission::silent(ChannelEvent::Refused)
        } else {
            Admission::with_reply(ChannelEvent::Refused, why)
        }
    }
}

#[test]
fn logins_expire_and_wrong_pins_lock_out_and_no_one_else_is_the_owner() {
    use ChannelEvent::*;
    let mut guard = Guard::new(true, None, [60 * MINUTE, 20 * MINUTE]);
    let pin = guard.new_pin(Digest([7; 32]));
    let login = &*format!("/Login@bot {pin}");
    let chatty = &*format!("my PIN is {pin}.");
    let bare = &*format!("here: {pin}");
    let wrong = (0, "1", true, "/login 1", WrongPin);
    // Each row has the minute, the user, whether the chat is private, the text and the outcome.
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
    let flood = (2..=MAX_PUBLIC_MESSAGES).map(|count| {
        (200, "3", true, "hi", if count < MAX_PUBLIC_MESSAGES { PublicMessage } else { Refused })
    });
    for (minute, user, private, text, deed) in story.into_iter().chain(flood) {
        let heard = Heard { user: user.into(), text: text.into(), private, ..Heard::default() };
        assert_eq!(guard.admit(&heard, Time(minute * MINUTE)).deed, deed, "{text} at {minute}");
    }
}
