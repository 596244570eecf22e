// What the dashboard reads of each operation's output, and the types that its modules share.
// A test in tests/other_languages.rs checks `Outputs` against the OpenAPI document.

type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | ((event: Event) => void)>;
type Input = Record<string, string | number | boolean | null>;
type Tone = "good" | "warn" | "bad" | "other" | "faint";
type Branch = { label: string; open: () => void; unsure: boolean; beyond: Branch[] };

type Stamped = { time: string; device: string };
type Memory = { id: string; kind: string; text: string; tags: string[]; time: string; forgotten: boolean; stack: string };
type Step = { id: string; memory: Memory | null; device: string | null; written_by: string | null; beyond: Step[] };
type Conflict = {
  id: string;
  of: string;
  name: string | null;
  agent: string | null;
  field: string;
  versions: ({ number: number; detail?: string | null; device: string | null; time: string | null } & Record<string, unknown>)[];
};
type Device = {
  name: string;
  this_device: boolean;
  standing: string;
  admitted: string;
  online: boolean | null;
  path: string | null;
  behind: number | null;
  last_heard: string | null;
};
type Exchange = Stamped & { message: string; text: string; model: string | null };
type Run = { device: string; started: string; ended: string | null; outcome: string; code: number | null };
type Job = {
  name: string;
  type: string;
  state: string;
  described: string | null;
  tz: string | null;
  at: string | null;
  next: string | null;
  on: string;
  devices: { here: boolean; approved: boolean }[];
  script: string | null;
  command: string[];
  dir: string | null;
  env: Record<string, string>;
  secrets: string[];
  agent: string | null;
  cron: string | null;
  timeout: number | null;
  missed: string;
  overlap: boolean;
  digest: string;
  last: Run | null;
};
type Call = { symbol: string; guess: boolean };

interface Outputs {
  agents: { name: string; retired: boolean | null }[];
  anxiety: { score: number; level: string; parts: { name: string; score: number; detail: string; advice: string | null }[] };
  code_callees: Call[];
  code_callers: Call[];
  code_goals: { id: string; task: string; evidence: string[]; priority: number; decision: string | null }[];
  code_hotspots: { symbol: string; complexity: number; callers: number }[];
  code_projects: { name: string }[];
  conflicts: Conflict[];
  conversation_show: Exchange[];
  conversations: { name: string | null; exchanges: number; last: string }[];
  devices: Device[];
  edit: { masked?: string[] };
  erase_held: { id: string; device: string | null; due: string }[];
  history: (Stamped & { summary: string })[];
  identity_history: (Stamped & { rule: string; vector: number[]; mode: string; text: string | null })[];
  identity_show: { agent: string; did: string | null; soul: string | null; bond: string | null; vector: number[]; mode: string };
  job_logs: { lines: string[] };
  job_show: Job & { script_text: string | null; runs: Run[] };
  jobs: Job[];
  list: Memory[];
  log: (Stamped & { id: string; kind: string; rule: string; void: boolean })[];
  messages: (Stamped & { from: string; to: string; text: string; status: string; trouble: string | null; answers: { text: string }[] })[];
  messages_held: { file: string; reason: string }[];
  replay: { state_root: string; events: number; memories: number };
  search: Memory[];
  show: Memory;
  status: {
    stage: string;
    memories: number;
    devices: number;
    events: number;
    warnings: string[];
    pillars: { name: string; state: string; detail: string; next: string | null }[];
  };
  suggestions: { id: string; kind: string; text: string; sources: { text: string }[] }[];
  verify_event: {
    ok: boolean;
    problem: string | null;
    stands: boolean | null;
    envelope:
      | (Stamped & { event: string; rule: string; seq: number; previous: string | null; body_hash: string; signature: string; body: { summary: string } | null })
      | null;
  };
  why: Step & { dependants: Step[] };
}
