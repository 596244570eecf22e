//! Programs that the owner has added as tools. They are one device's own records, and are never synced.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read, Seek},
    path::PathBuf,
    process::{Child, Stdio},
    time::Duration,
};

use meshnode_inference::Tool;
use meshnode_platform::{
    process::{self, GuardedChild},
    socket,
};
use meshnode_store::{Home, View, Writer};
use rmcp::{
    ClientLifecycleMode, ClientServiceExt, RoleClient,
    model::{CallToolRequestParams, ProtocolVersion},
    service::RunningService,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, Take};

use super::{ToolResult, error_text};

const SPACE: &str = "plugins";
/// The longest that a plugin's process may run.
const TIMEOUT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 8 << 20;
/// How much of a failed plugin's standard error is searched for its last line.
const MAX_STDERR_BYTES: u64 = 64 << 10;
/// How often a script that has closed its output is checked for having exited.
const EXIT_POLL: Duration = Duration::from_millis(5);
/// The longest tool name that model providers take.
const MAX_TOOL_NAME_CHARS: usize = 64;

/// An MCP server, or a script that is one tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plugin {
    /// The name that the owner gave the plugin.
    pub name: String,
    /// Its program and arguments.
    pub command: Vec<String>,
    /// The folder that it runs in.
    pub directory: PathBuf,
    /// The names of the secrets that it gets as environment variables.
    pub secrets: Vec<String>,
    /// Whether it reads one input and prints one result, and does not speak MCP.
    pub is_script: bool,
    /// Its tools, as they were when it was added.
    pub tools: Vec<Tool>,
}

type Pipes = (Take<socket::PipeReader>, socket::PipeWriter);

/// Opens an MCP session, in the current protocol or else the older one that starts with `initialize`.
async fn connect(pipes: Pipes) -> ToolResult<RunningService<RoleClient, ()>> {
    let either_protocol = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::LATEST],
        legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
    };
    // `()` is rmcp's client that answers no requests of the server.
    ().serve_with_lifecycle(pipes, either_protocol)
        .await
        .map_err(|why| format!("it did not answer as an MCP server ({why})"))
}

/// The last line that is not blank in the file that took a plugin's standard error.
fn last_line(mut stderr: fs::File) -> Option<String> {
    stderr.rewind().ok()?;
    let mut bytes = Vec::new();
    // If reading fails midway, what came before is still of use.
    let _ = stderr.take(MAX_STDERR_BYTES).read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    text.lines().rfind(|line| !line.trim().is_empty()).map(str::to_owned)
}

/// Gives `json` to a script, and returns what it prints if it exits with success.
async fn run_script(child: &mut Child, (mut output, mut input): Pipes, json: String) -> ToolResult {
    let mut bytes = Vec::new();
    // A script need not read its input.
    let (_, read) = tokio::join!(
        async move { input.write_all(json.as_bytes()).await },
        output.read_to_end(&mut bytes)
    );
    read.map_err(error_text)?;
    // Closing the pipe stops a script that would go on writing past the limit.
    drop(output);
    loop {
        match child.try_wait().map_err(error_text)? {
            None => tokio::time::sleep(EXIT_POLL).await,
            Some(status) if status.success() => {
                return Ok(String::from_utf8_lossy(&bytes).into_owned());
            }
            Some(status) => return Err(format!("it ended with {status}")),
        }
    }
}

impl Plugin {
    /// Lists this device's plugins.
    pub fn all(view: &View) -> meshnode_store::Result<Vec<Self>> {
        Ok(view.locals(SPACE)?.into_iter().map(|(_, plugin)| plugin).collect())
    }

    /// Saves the plugin, replacing any of the same name.
    pub fn save(&self, writer: &Writer) -> meshnode_store::Result<()> {
        writer.put_local(SPACE, &self.name, self)
    }

    /// Deletes the plugin's record and its folder.
    pub fn remove(&self, writer: &Writer, home: &Home) -> meshnode_store::Result<()> {
        let folder = self.folder(home);
        if folder.exists() {
            fs::remove_dir_all(&folder).map_err(meshnode_store::Error::at(&folder))?;
        }
        writer.delete_local(SPACE, &self.name)?;
        Ok(())
    }

    /// The folder that the plugin gets as its `HOME`.
    fn folder(&self, home: &Home) -> PathBuf {
        home.path().join(SPACE).join(&self.name)
    }

    /// The name by which a model calls this plugin's `tool`.
    pub fn name_of(&self, tool: &Tool) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let name = format!("{}__{}", self.name, tool.name);
        name.chars().map(plain).take(MAX_TOOL_NAME_CHARS).collect()
    }

    /// Starts the plugin's process, and ends it once `work` is done or has timed out.
    fn with_process<T>(
        &self,
        home: &Home,
        secrets: &BTreeMap<String, String>,
        work: impl AsyncFnOnce(&mut Child, Pipes) -> ToolResult<T>,
    ) -> ToolResult<T> {
        let folder = self.folder(home);
        let complaints = tempfile::tempfile_in(home.path()).map_err(error_text)?;
        let (program, arguments) = self.command.split_first().ok_or("it has no command")?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(error_text)?;
        let start = || -> io::Result<_> {
            fs::create_dir_all(&folder)?;
            let (their_input, input) = io::pipe()?;
            let (output, their_output) = io::pipe()?;
            let mut command = process::command_without_secrets(program);
            command.args(arguments).current_dir(&self.directory);
            command
                .env("HOME", &folder)
                .env("TMPDIR", &folder)
                .env("MESHNODE_HOME", home.path())
                .env("MESHNODE_PLUGIN", &self.name)
                .envs(secrets);
            let running = GuardedChild::spawn(
                command
                    .stdin(their_input)
                    .stdout(their_output)
                    .stderr(Stdio::from(complaints.try_clone()?)),
            )?;
            Ok((
                running,
                (
                    socket::async_pipe_reader(output)?.take(MAX_OUTPUT_BYTES),
                    socket::async_pipe_writer(input)?,
                ),
            ))
        };
        let done = runtime.block_on(async {
            let (mut running, pipes) =
                start().map_err(|why| format!("{program} cannot be started: {why}"))?;
            tokio::time::timeout(TIMEOUT, work(&mut running.child, pipes))
                .await
                .map_err(|_| "it took over two minutes".to_owned())?
        });
        done.map_err(|why| match last_line(complaints) {
            Some(line) => format!("{why}: {line}"),
            None => why,
        })
    }

    /// Asks an MCP server for its tools.
    pub fn ask_for_tools(
        &self,
        home: &Home,
        secrets: &BTreeMap<String, String>,
    ) -> ToolResult<Vec<Tool>> {
        let listed = self.with_process(home, secrets, async |_, pipes| {
            let session = connect(pipes).await?;
            session.list_all_tools().await.map_err(error_text)
        })?;
        let convert = |tool: rmcp::model::Tool| Tool {
            name: tool.name.into(),
            description: tool.description.unwrap_or_default().into(),
            parameters: (*tool.input_schema).clone(),
        };
        Ok(listed.into_iter().map(convert).collect())
    }

    /// Runs one of the plugin's tools, in a process of its own.
    pub fn call(
        &self,
        home: &Home,
        secrets: &BTreeMap<String, String>,
        tool: &Tool,
        input: Map<String, Json>,
    ) -> ToolResult {
        self.with_process(home, secrets, async |child, pipes| {
            if self.is_script {
                return run_script(child, pipes, format!("{}\n", Json::from(input))).await;
            }
            let call = CallToolRequestParams::new(tool.name.clone()).with_arguments(input);
            let result = connect(pipes).await?.call_tool(call).await.map_err(error_text)?;
            let blocks = result.content.iter().filter_map(|block| block.as_text());
            let mut text = blocks.map(|block| block.text.as_str()).collect::<Vec<_>>().join("\n");
            if text.is_empty()
                && let Some(json) = result.structured_content
            {
                text = json.to_string();
            }
            if result.is_error == Some(true) { Err(text) } else { Ok(text) }
        })
    }
}
