//! The options that choose a coding agent.

use std::num::NonZeroU32;

use crate::workflow::agent::AgentChoice;

#[derive(clap::Args)]
pub struct AgentOptions {
    /// claude, codex, gemini, aider, or a shell command that reads its prompt on standard input [default: `agent` in your own settings]
    #[arg(long, value_name = "NAME|COMMAND")]
    agent: Option<String>,
    /// How long one turn of the agent may take [default: `agent-timeout` in your own settings, else 1800]
    #[arg(long, value_name = "SECONDS")]
    agent_timeout: Option<NonZeroU32>,
}

impl AgentOptions {
    pub fn choice(&self) -> AgentChoice {
        AgentChoice { agent: self.agent.clone(), timeout: self.agent_timeout }
    }
}
