//! Getting an answer out of some models: one after another with their tools, or several at once.

use std::{collections::BTreeSet, io, thread};

use meshnode_error::Result;
use meshnode_inference::{
    Error as ModelError, Failure, Model, Prompt, Reply, Round, usage::Reserved,
};
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::{Listener, News, Prompts, Turn, TurnError, prompts::SourcedPrompt};
use crate::models::ModelPool;

/// How often a model may call tools for one message.
const MAX_ROUNDS: usize = 16;
/// The most sources that an answer has room to record.
const MAX_SOURCES: usize = 3000;

/// The whole ids in a tool's result, which are those of the records that it shows.
pub(crate) fn ids_in(result: &str) -> impl Iterator<Item = EntityId> {
    let words = result.split(|c: char| !c.is_ascii_alphanumeric());
    words
        .filter(|word| word.len() == 2 * size_of::<EntityId>())
        .filter_map(|word| word.parse().ok())
}

/// A model's whole answer.
pub(crate) struct ModelAnswer {
    pub model: Model,
    pub reply: Reply,
    /// Whether its prompt held anything local-only.
    pub is_local_only: bool,
    /// The names of the tools that it called.
    pub tools: Vec<String>,
    /// The ids of what its prompt and its tools showed it.
    pub sources: BTreeSet<EntityId>,
}

/// The names of the tools that were called in the rounds of `prompt`, without any that a model made up.
fn tools_called(prompt: &Prompt) -> Vec<String> {
    let is_lent = |name: &&String| prompt.tools.iter().any(|tool| tool.name == **name);
    let calls = prompt.rounds.iter().flat_map(|round| &round.calls);
    calls.map(|(call, _)| &call.name).filter(is_lent).cloned().collect()
}

impl ModelAnswer {
    /// The answer of a model that could call tools. What those showed it may make it local-only.
    fn with_tools(model: Model, reply: Reply, asked: SourcedPrompt) -> Self {
        let tools = tools_called(&asked.prompt);
        // A local model reads files without the consent that any other would need.
        let has_read_files =
            model.is_local && tools.iter().any(|name| name == "file_list" || name == "file_read");
        // A source that is not recorded could turn local-only unnoticed.
        let is_untraceable = asked.sources.len() > MAX_SOURCES;
        Self {
            model,
            reply,
            is_local_only: asked.prompt.is_local_only || has_read_files || is_untraceable,
            tools,
            sources: asked.sources.into_iter().take(MAX_SOURCES).collect(),
        }
    }
}

impl ModelPool {
    /// Tries `models` in turn, until one answers.
    ///
    /// Once one has called a tool no other is tried, since it would do the same again.
    pub(crate) fn cascade(
        &self,
        session: &mut Session,
        models: Vec<Model>,
        prompts: &mut Prompts,
        listener: &mut dyn Listener,
    ) -> Result<ModelAnswer> {
        let mut failures = Vec::new();
        for model in models {
            let mut asked = prompts.for_model(session, &model)?;
            asked.prompt.tools = listener.tools();
            match self.converse(session, &model, &mut asked, listener)? {
                Ok(reply) => return Ok(ModelAnswer::with_tools(model, reply, asked)),
                // The listener has gone, so no other model would be heard either.
                Err(Failure::Unheard) => {
                    return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
                }
                Err(why) if !tools_called(&asked.prompt).is_empty() => {
                    return Err(TurnError::FailedAfterTools { model: model.name, why }.into());
                }
                Err(why) => {
                    listener.hear(News::Failed(&model.name, &why))?;
                    failures.push((model.name, why));
                }
            }
        }
        Err(ModelError::NoAnswer(failures).into())
    }

    /// Asks `model`, serves its calls and asks again, until it calls no more tools.
    ///
    /// Each round is added to `asked`, with the ids that its results show. The inner error is the
    /// model's own failure, after which another model may be tried.
    fn converse(
        &self,
        session: &mut Session,
        model: &Model,
        asked: &mut SourcedPrompt,
        listener: &mut dyn Listener,
    ) -> Result<Result<Reply, Failure>> {
        let SourcedPrompt { prompt, sources } = asked;
        let mut whole = Reply::default();
        while prompt.rounds.len() < MAX_ROUNDS {
            let is_first_offer_of_tools = prompt.rounds.is_empty() && !prompt.tools.is_empty();
            let reply =
                self.call(session, model, prompt, &mut |text| listener.hear(News::Text(text)))?;
            let Reply { text, calls, tokens, is_cut } = match reply {
                Ok(reply) => reply,
                Err(why) if is_first_offer_of_tools && why.refuses_tools() => {
                    listener.hear(News::Toolless(&model.name, &why))?;
                    prompt.tools.clear();
                    continue;
                }
                // After its tools, a model may have nothing to add.
                Err(Failure::Empty) if !whole.text.trim().is_empty() => return Ok(Ok(whole)),
                Err(why) => return Ok(Err(why)),
            };
            whole.text = format!("{}\n\n{text}", whole.text.trim_end());
            whole.is_cut = is_cut;
            whole.tokens = whole.tokens.plus(tokens);
            listener.count(tokens)?;
            if calls.is_empty() {
                return Ok(Ok(whole));
            }
            let mut results = Vec::new();
            for call in calls {
                let turn = Turn { model, is_local_only: prompt.is_local_only, sources };
                let result = listener.serve(session, &call, &turn)?;
                sources.extend(ids_in(&result));
                results.push((call, result));
            }
            prompt.rounds.push(Round { text, calls: results });
        }
        Ok(Err(Failure::Endless(MAX_ROUNDS)))
    }

    /// Asks `wanted` of `models` at once, and the next ones in place of those that fail.
    pub(crate) fn gather(
        &self,
        session: &mut Session,
        mut models: Vec<Model>,
        wanted: usize,
        prompts: &mut Prompts,
        listener: &mut dyn Listener,
    ) -> Result<Vec<ModelAnswer>> {
        // Answers can be compared only if all had one prompt, so it must be one that all may have.
        let least_trusted =
            models.iter().min_by_key(|model| model.is_local).ok_or(ModelError::NoModel)?;
        let SourcedPrompt { prompt, sources } = prompts.for_model(session, least_trusted)?;
        let mut answers = Vec::new();
        let mut failures = Vec::new();
        while answers.len() < wanted && !models.is_empty() {
            let count = models.len().min(wanted - answers.len());
            let mut calls = Vec::new();
            for model in models.drain(..count) {
                let reserved = self.reserve(session, &model, &prompt)?;
                calls.push(ReservedCall { model, reserved });
            }
            let replies = self.ask_at_once(&calls, &prompt);
            for (ReservedCall { model, reserved }, reply) in calls.into_iter().zip(replies) {
                Self::settle(session, &model, reserved.unwrap_or_default(), &reply)?;
                match reply {
                    Ok(reply) => answers.push(ModelAnswer {
                        model,
                        reply,
                        is_local_only: prompt.is_local_only,
                        tools: Vec::new(),
                        sources: sources.clone(),
                    }),
                    Err(why) => {
                        listener.hear(News::Failed(&model.name, &why))?;
                        failures.push(format!("{}: {why}", model.name));
                    }
                }
            }
        }
        if answers.len() < 2 {
            return Err(TurnError::NoConsensus(failures).into());
        }
        Ok(answers)
    }

    /// Makes each of `calls` on a thread of its own, and gives the replies in the same order.
    fn ask_at_once(&self, calls: &[ReservedCall], prompt: &Prompt) -> Vec<Result<Reply, Failure>> {
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for call in calls {
                threads.push(scope.spawn(move || match &call.reserved {
                    Ok(_) => call.model.ask(prompt, &self.settings, &mut |_| Ok(())),
                    Err(why) => Err(why.clone()),
                }));
            }
            threads
                .into_iter()
                .map(|thread| thread.join().expect("a call does not panic"))
                .collect()
        })
    }
}

/// A call that is about to be made.
struct ReservedCall {
    model: Model,
    /// What was set aside for it from the day's budget, or why it may not be made.
    reserved: Result<Option<Reserved>, Failure>,
}
