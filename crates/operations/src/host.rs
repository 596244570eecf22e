//! The operations that the agent's runtime calls from below.
//!
//! This is the crate's one cycle. An operation such as `Ask` starts the runtime, whose model may
//! then call any operation of the table as a tool. So `answering`, `messaging` and `working` pass
//! [`HOST`] down to the runtime, which knows it only as a [`Host`].

use meshnode_clients::Tools;
use meshnode_consciousness::{BriefRequest, Host};
use meshnode_error::Result;
use meshnode_inference::Tool;
use meshnode_memory::brief::Brief;
use meshnode_session::{Declaration, Session};

use crate::{
    api::{self, escape, results},
    entry::Object,
    ops::{Encrypt, Load, ReadyKey},
};

/// What `meshnode_consciousness` is handed wherever it asks for a [`Host`].
pub const HOST: &dyn Host = &Operations;

struct Operations;

impl Host for Operations {
    fn brief(&self, session: &mut Session, request: BriefRequest) -> Result<Brief> {
        let load = Load {
            budget: request.budget,
            about: Some(request.topic.to_owned()),
            external: false,
            local: request.is_for_local_model,
        };
        load.brief(session, None)
    }

    fn describe_operation(&self, name: &str) -> Result<(Tool, Declaration)> {
        let entry = api::find(name)?;
        let parameters = api::tools::schema(&Tools::default(), entry);
        let tool =
            Tool { name: entry.name.to_owned(), description: entry.about.to_owned(), parameters };
        Ok((tool, entry.declared))
    }

    fn unescape(&self, input: &mut Object) {
        escape::restore(input);
    }

    fn call_operation(&self, session: &mut Session, name: &str, input: Object) -> String {
        let entry = match api::find(name) {
            Ok(entry) => entry,
            Err(why) => return why.to_string(),
        };
        let mut output =
            results::refuse_cut_text(&input).and_then(|()| entry.answer(session, input));
        // The owner may have kept a credential unmasked, and escaping would hide its form.
        if let Ok(answer) = &mut output {
            answer.output = escape::with_texts(&answer.output, &|text| {
                let mut text = text.to_owned();
                meshnode_memory::mask(&mut text, &mut Default::default());
                text
            });
        }
        match results::of(entry, output) {
            Ok((text, _)) => text,
            Err(advice) => advice,
        }
    }

    fn ready_key(&self, session: &mut Session) -> Result<()> {
        session.call(ReadyKey { secret: true })
    }

    fn encrypt(&self, session: &mut Session, recipient: String, data: Vec<u8>) -> Result<String> {
        Ok(session.call(Encrypt { data, to: vec![recipient], keys: Vec::new() })?.message)
    }
}
