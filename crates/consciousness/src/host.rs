//! What the runtime needs from the operations, which are built on top of this crate.

use meshnode_error::Result;
use meshnode_inference::Tool;
use meshnode_memory::brief::Brief;
use meshnode_session::{Declaration, Session};
use serde_json::{Map, Value as Json};

/// The operations that the runtime calls. `meshnode_operations::HOST` is the implementation.
pub trait Host: Sync {
    /// The brief that opens a prompt: who the agent is, and what it remembers.
    fn brief(&self, session: &mut Session, request: BriefRequest) -> Result<Brief>;

    /// The operation called `name` as a model's tool, and what it declares.
    fn describe_operation(&self, name: &str) -> Result<(Tool, Declaration)>;

    /// Undoes the escaping of any text that a model has copied from a result into `input`.
    fn unescape(&self, input: &mut Map<String, Json>);

    /// Runs the operation called `name`, and words its result or its failure for a model.
    fn call_operation(&self, session: &mut Session, name: &str, input: Map<String, Json>)
    -> String;

    /// Sees to it that the caller's agent has a key, and that this device has its secret.
    fn ready_key(&self, session: &mut Session) -> Result<()>;

    /// Signs `data` as the caller's agent, and encrypts it to `recipient`. The result is armoured.
    fn encrypt(&self, session: &mut Session, recipient: String, data: Vec<u8>) -> Result<String>;
}

/// What a prompt's brief is to hold.
pub struct BriefRequest<'a> {
    /// Memories that bear on this come first.
    pub topic: &'a str,
    /// The most tokens that the brief may take.
    pub budget: usize,
    /// Whether the model is the household's own, and so may have what is local-only.
    pub is_for_local_model: bool,
}
