//! Getting an answer out of some models: one after another with their tools, or several at once.

use std::{collections::BTreeSet, io};

use meshnode_error::Result;
use meshnode_inference::{Error as ModelError, Failure, Model, Prompt, Reply, Round};
use meshnode_proto::EntityId;
use meshnode_session::Session;

use super::{Listener, News, Prompts, Turn, TurnError};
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

impl ModelPool {
    /// Asks `model` again with each round's results, until it calls no more tools. What
    /// those show it is added to `sources`.
    fn converse(
        &self,
        session: &mut Session,
        model: &Model,
        prompt: &mut Prompt,
        sources: &mut BTreeSet<EntityId>,
        listener: &mut dyn Listener,
    ) -> Result<Result<Reply, Failure>> {
        let mut whole = Reply::default();
        while prompt.rounds.len() < MAX_ROUNDS {
            let Reply { text, calls, tokens, is_cut } =
                match self
                    .call(session, model, prompt, &mut |text| listener.hear(News::Text(text)))?
                {
                    Err(why)
                        if why.refuses_tools()
                            && prompt.rounds.is_empty()
                            && !prompt.tools.is_empty() =>
                    {
                        listener.hear(News::Toolless(&model.name, &why))?;
                        prompt.tools.clear();
                        continue;
                    }
                    // After its tools, a model may have nothing to add.
                    Err(Failure::Empty) if !whole.text.trim().is_empty() => return Ok(Ok(whole)),
                    Err(why) => return Ok(Err(why)),
                    Ok(reply) => reply,
                };
            (whole.text, whole.is_cut) = (format!("{}\n\n{text}", whole.text.trim_end()), is_cut);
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

    /// Tries `models` in turn. Once one has called a tool no other is tried, since it would do the same again.
    pub(crate) fn cascade(
        &self,
        session: &mut Session,
        models: Vec<Model>,
        prompts: &mut Prompts,
        listener: &mut dyn Listener,
    ) -> Result<ModelAnswer> {
        let mut failures = Vec::new();
        for model in models {
            let mut prompt =
                Prompt { tools: listener.tools(), ..prompts.fit_for(session, &model)? };
            let mut sources = prompts.sources_for(&model);
            let reply = self.converse(session, &model, &mut prompt, &mut sources, listener)?;
            let called = prompt
                .rounds
                .iter()
                .flat_map(|round| &round.calls)
                .map(|(call, _)| call.name.clone());
            let tools = Vec::from_iter(
                called.filter(|name| prompt.tools.iter().any(|tool| tool.name == *name)),
            );
            match reply {
                Ok(reply) => {
                    // It has read those without the consent that any other model would need.
                    let has_read_files = model.is_local
                        && tools.iter().any(|name| ["file_list", "file_read"].contains(&&**name));
                    let is_untraceable = sources.len() > MAX_SOURCES;
                    return Ok(ModelAnswer {
                        model,
                        reply,
                        is_local_only: prompt.is_local_only || has_read_files || is_untraceable,
                        tools,
                        sources: sources.into_iter().take(MAX_SOURCES).collect(),
                    });
                }
                Err(Failure::Unheard) => {
                    return Err(io::Error::from(io::ErrorKind::BrokenPipe).into());
                }
                Err(why) if !tools.is_empty() => {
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

    /// Asks `wanted` of `models` at once, and the next ones in place of those that fail.
    pub(crate) fn gather(
        &self,
        session: &mut Session,
        mut models: Vec<Model>,
        wanted: usize,
        prompts: &mut Prompts,
        listener: &mut dyn Listener,
    ) -> Result<Vec<ModelAnswer>> {
        // Answers can be compared only if all had one prompt.
        let strictest =
            models.iter().min_by_key(|model| model.is_local).ok_or(ModelError::NoModel)?;
        let prompt = prompts.fit_for(session, strictest)?;
        let sources = prompts.sources_for(strictest);
        let (mut heard, mut failures) = (Vec::new(), Vec::new());
        while heard.len() < wanted && !models.is_empty() {
            let mut calls = Vec::new();
            for model in models.drain(..models.len().min(wanted - heard.len())) {
                calls.push((self.reserve(session, &model, &prompt)?, model));
            }
            let replies = std::thread::scope(|scope| {
                let (settings, prompt) = (&self.settings, &prompt);
                let threads = Vec::from_iter(calls.iter().map(|(reserved, model)| {
                    scope.spawn(move || {
                        reserved.clone().and_then(|_| model.ask(prompt, settings, &mut |_| Ok(())))
                    })
                }));
                Vec::from_iter(
                    threads.into_iter().map(|thread| thread.join().expect("a call does not panic")),
                )
            });
            for ((reserved, model), reply) in calls.into_iter().zip(replies) {
                Self::settle(session, &model, reserved.unwrap_or_default(), &reply)?;
                match reply {
                    Ok(reply) => heard.push(ModelAnswer {
                        model,
                        reply,
                        is_local_only: prompt.is_local_only,
                        tools: Vec::new(),
                        sources: sources.clone(),
                    }),
                    Err(why) => {
                        listener.hear(News::Failed(&model.name, &why))?;
                        failures.push((model.name, why));
                    }
                }
            }
        }
        if heard.len() < 2 {
            Err(TurnError::NoConsensus(
                failures.iter().map(|(name, why)| format!("{name}: {why}")).collect(),
            )
            .into())
        } else {
            Ok(heard)
        }
    }
}
