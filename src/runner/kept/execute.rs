//! Runs the binaries of one build, with one process for each test, so that none depends on a sibling.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;

use super::Variation;
use super::examples::MAIN;
use super::plan::{Binary, Build, CrateRoot, PlannedTest};
use super::round::TestRun;
use super::sentinel::SENTINEL;
use crate::in_place::graft::Graft;
use crate::model::event::Event;
use crate::model::path::{RepoPath, SandboxPath};
use crate::model::test::{Proof, Status, TestResult};
use crate::os::random_token;
use crate::project::cargo::resolve::Resolution;
use crate::runner::build_output::BuildOutput;
use crate::runner::causes::refusal;
use crate::runner::suite::printed;
use crate::runner::{RunContext, list, remap_paths, verdict};
use crate::sandbox::supervisor::{OpenedFiles, ProcessEnd, ProcessSpec, Supervisor};

/// A filter that matches no test. Code that reads its process's arguments meets this one first, so a
/// failure that quotes it is of our making.
pub const FIRST_ARGUMENT: &str = "cargo-keep-argument";

const NOT_OBSERVED: &str = "the files that tests open could not all be observed, since inotify is \
                            missing or at its limit; `--with PATH` pins any that `add` does not list";

/// A test that is in its binary, and so can be run.
struct Pending {
    /// An index into `Execution::ran`.
    file: usize,
    /// An index into that file's results.
    result: usize,
    /// An index into `Execution::commands`.
    binary: usize,
    /// The module path that comes before its name in the binary.
    prefix: String,
    /// A custom harness has none, and is run as a whole.
    sentinel: Option<String>,
}

pub struct Execution<'c, 'a> {
    context: &'c RunContext<'c>,
    /// The process that starts each binary.
    commands: Vec<ProcessSpec>,
    ran: Vec<TestRun<'a>>,
    pending: Vec<Pending>,
    /// A binary that cargo took from its cache cannot even list its tests.
    pub suggests_damage: bool,
}

impl<'c, 'a> Execution<'c, 'a> {
    /// Asks each binary that was built which tests it has.
    pub fn list(
        context: &'c RunContext<'c>,
        tester: &mut Supervisor,
        build: &Build<'a>,
        built: &BuildOutput,
        resolution: &Resolution,
    ) -> Result<Self> {
        let mut execution = Self {
            context,
            commands: Vec::new(),
            ran: Vec::new(),
            pending: Vec::new(),
            suggests_damage: false,
        };
        for binary in &build.binaries {
            let Some(artifact) = built.artifacts.get(&binary.target) else { continue };
            let Some(executable) = &artifact.executable else { continue };
            let command = list::process(context, build.package, resolution, built, artifact);
            if matches!(binary.root, CrateRoot::InPlace(krate) if krate.has_custom_harness()) {
                binary.members.iter().for_each(|member| execution.add_harness(*member));
                execution
                    .commands
                    .push(ProcessSpec { options: printed::options(context), ..command });
                continue;
            }
            let listed = match list::list(tester, &command, &[]) {
                Ok(listed) => listed,
                Err(error) => {
                    let failure = error.into_test_result()?;
                    execution.suggests_damage |= artifact.fresh && list::is_damaged(&failure);
                    let synthetic = binary.members.iter().map(|member| TestRun {
                        member: *member,
                        result: member.test.job.synthetic(&failure),
                        ran_with_others: binary.members.len() > 1,
                    });
                    execution.ran.extend(synthetic);
                    continue;
                }
            };
            let is_trial = binary.members.iter().any(|member| member.test.job.tests.is_none());
            let ignored = if is_trial { list::ignored(tester, &command)? } else { Vec::new() };
            let first = execution.ran.len();
            binary
                .members
                .iter()
                .for_each(|member| execution.add_member(binary, *member, &listed, &ignored));
            execution.commands.push(command);
            if is_trial && matches!(binary.root, CrateRoot::Own) {
                let dep_info =
                    tester.read(&[SandboxPath::new(executable.with_extension("d"))])?.concat();
                let read = files_read(&String::from_utf8_lossy(&dep_info));
                execution.ran[first].result.read =
                    read.iter().map(|file| remap_paths::in_tree(context, file)).collect();
            }
        }
        Ok(execution)
    }

    fn add_harness(&mut self, member: PlannedTest<'a>) {
        let job = member.test.job;
        let unreadable = member.test.graft.as_ref().and_then(unreadable);
        if unreadable.is_none() {
            self.pending.push(Pending {
                file: self.ran.len(),
                result: 0,
                binary: self.commands.len(),
                prefix: String::new(),
                sentinel: None,
            });
        }
        let result = job.result_of(
            MAIN,
            Status::NotRun,
            unreadable.as_deref().unwrap_or("it did not report"),
        );
        self.ran.push(TestRun {
            member,
            result: job.file_result(vec![result]),
            ran_with_others: false,
        });
    }

    fn add_member(
        &mut self,
        binary: &Binary<'a>,
        member: PlannedTest<'a>,
        listed: &[String],
        ignored: &[String],
    ) {
        let job = member.test.job;
        let graft = member.test.graft.as_ref();
        if let Some(why) = graft.and_then(unreadable) {
            let result = job.synthetic(&TestResult::of_build(Status::NotRun, why));
            return self.ran.push(TestRun { member, result, ran_with_others: false });
        }
        let is_shared = matches!(binary.root, CrateRoot::Shared(_));
        let outer =
            (is_shared || graft.is_none()).then(|| format!("{}::", member.test.module_name()));
        let module = outer.unwrap_or_default() + &graft.map(Graft::prefix).unwrap_or_default();
        // libtest may write a raw identifier with or without its mark.
        let is_its_sentinel = |name: &String| match (name.strip_suffix(SENTINEL), &binary.root) {
            (Some(prefix), _) if graft.is_some() => {
                prefix.replace("r#", "") == module.replace("r#", "")
            }
            (Some(prefix), CrateRoot::Own) => prefix.is_empty(),
            (Some(prefix), CrateRoot::Shared(_)) if !member.test.source.may_import_macros => {
                prefix.is_empty()
            }
            (Some(prefix), _) => prefix
                .strip_suffix(&module)
                .is_some_and(|above| above.is_empty() || above.ends_with("::")),
            (None, _) => false,
        };
        let sentinel = listed.iter().position(is_its_sentinel);
        let beside_sentinel = sentinel.and_then(|at| listed[at].strip_suffix(SENTINEL));
        let prefix = beside_sentinel.filter(|_| !is_shared || graft.is_some()).unwrap_or(&module);
        let ignored: BTreeSet<&String> = ignored.iter().collect();
        let found = || -> Vec<String> {
            listed
                .iter()
                .filter(|name| !ignored.contains(name) && !name.ends_with(SENTINEL))
                .filter_map(|name| name.strip_prefix(prefix))
                .filter(|name| graft.is_none_or(|graft| graft.makes(name)))
                .map(str::to_owned)
                .collect()
        };
        let position_of = |name: &String| {
            listed.iter().position(|listed| listed.strip_prefix(prefix) == Some(name))
        };
        let mut names = job.tests.clone().unwrap_or_else(found);
        // A macro may number its cases, or name them after files, so that one more case renames the others.
        if graft.is_some() && names.iter().any(|name| position_of(name).is_none()) {
            names = Some(found()).filter(|found| found.len() >= names.len()).unwrap_or(names);
        }
        if let Some(variation) = &job.variation {
            names = variation.runs.iter().map(|run| run.test.clone()).collect();
        }

        let mut results = Vec::new();
        for name in &names {
            results.push(match position_of(name).zip(sentinel) {
                Some((position, sentinel)) if position < sentinel => {
                    self.pending.push(Pending {
                        file: self.ran.len(),
                        result: results.len(),
                        binary: self.commands.len(),
                        prefix: prefix.to_owned(),
                        sentinel: Some(listed[sentinel].clone()),
                    });
                    job.result_of(name, Status::NotRun, "it did not report")
                }
                Some(_) => job.result_of(
                    name,
                    Status::NotRun,
                    "its name sorts after the sentinel's, so its end cannot be proven; rename it",
                ),
                None => job.result_of(
                    name,
                    Status::Missing,
                    "the test binary does not list it; a cfg or a feature may have switched it off",
                ),
            });
        }
        if results.is_empty() {
            results.push(job.result_of(
                "",
                Status::Missing,
                "no test in it runs: each is ignored, or switched off by a cfg or a feature",
            ));
        }
        self.ran.push(TestRun {
            member,
            result: job.file_result(results),
            // One of the project's targets is the same binary whoever else runs.
            ran_with_others: binary.members.len() > 1 && (is_shared || graft.is_none()),
        });
    }

    pub fn run(
        &mut self,
        tester: &mut Supervisor,
        hints: &mut BTreeSet<String>,
    ) -> Result<Vec<TestRun<'a>>> {
        let context = self.context;
        let token = random_token()?;
        let mut ran = std::mem::take(&mut self.ran);
        let variation_of = |pending: &Pending| ran[pending.file].member.test.job.variation.as_ref();
        let is_isolated = context.sandbox.info().environment.is_contained();
        self.pending.retain(|it| {
            is_isolated || variation_of(it).is_none_or(|of| !of.runs[it.result].needs_isolation)
        });
        // What failed last time goes first. What must run by itself goes last, so that it holds nothing up. The
        // variants of several tests take turns, so that each gets its share of the budget.
        let order = |pending: &Pending| {
            let member = ran[pending.file].member;
            let turn = variation_of(pending).map(|_| pending.result);
            (turn, !context.failed_last.contains(&member.test.digest), member.exclusive)
        };
        self.pending.sort_by_key(order);
        let process = |pending: &Pending| {
            let file = &ran[pending.file];
            let mut process = self.commands[pending.binary].clone();
            // A variant that keeps a service busy would make another seem to hang.
            let is_alone = file.member.exclusive
                || variation_of(pending).is_some() && !context.config.services.is_empty();
            process.max_parallel = if is_alone { 1 } else { context.limits.jobs };
            variation_of(pending).iter().for_each(|it| it.apply(pending.result, &mut process));
            let Some(sentinel) = &pending.sentinel else { return process };
            let flags =
                [FIRST_ARGUMENT, "--exact", "--include-ignored", "--test-threads=1", "--nocapture"];
            process.command.extend(flags.map(str::to_owned));
            let test = format!("{}{}", pending.prefix, file.result.tests[pending.result].test.name);
            // The token is a filter that matches nothing. Unlike a variable, a test cannot clear it.
            process.command.extend([test, sentinel.clone(), token.clone()]);
            process
        };
        // To tell what each candidate opens, the files of a trial take turns.
        let is_trial = ran.iter().any(|ran| ran.member.test.job.tests.is_none());
        if is_trial {
            tester.watch(&context.in_sandbox(&RepoPath::default()))?;
        }
        let mut judged = Vec::new();
        let mut opened = Vec::new();
        let started = Instant::now();
        let budget = self.pending.first().and_then(variation_of).map(|it| it.budget);
        let turns = self.pending.chunk_by(|a, b| !is_trial || a.file == b.file);
        let turns =
            turns.flat_map(|it| it.chunks(budget.map_or(it.len(), |_| Variation::AT_A_TIME)));
        for turn in turns.take_while(|_| budget.is_none_or(|budget| started.elapsed() < budget)) {
            tester.run_all(turn.iter().map(process), |index, output| {
                let pending = &turn[index];
                let test = &ran[pending.file].result.tests[pending.result].test;
                let listed = format!("{}{}", pending.prefix, test.name);
                let mut result = match pending.sentinel {
                    Some(_) => TestResult {
                        proof: Proof::Sentinel,
                        ..verdict::with_sentinel(&listed, &token, &output)
                    },
                    None => printed::as_one_test(&test.target, &output),
                };
                if budget.is_some() {
                    result.output = output.stderr;
                } else if result.has_passed() && context.config.shows_output {
                    result.output = verdict::printed(&listed, &output);
                } else if result.status.shows_a_bug() {
                    let sources = ran[pending.file].member.test.job.test_files.sources();
                    refusal::excuse(&context.sandbox.info().environment, &sources, &mut result);
                    if refusal::is_excused(&result.message) {
                        result.status = Status::NotRun;
                    }
                }
                judged.push((pending, TestResult { test: test.clone(), ..result }));
                let done = judged.len();
                let of = self.pending.len();
                context.observer.notify(Event::Tested { done, of });
            })?;
            if is_trial {
                opened.push((turn[0].file, tester.opened()?));
            }
        }
        for (file, OpenedFiles { paths, is_complete }) in opened {
            let in_tree = |path: &String| {
                let slash = if path.ends_with('/') { "/" } else { "" };
                RepoPath::new(format!("{}{slash}", remap_paths::in_tree(context, path)))
            };
            ran[file].result.read.extend(paths.iter().map(in_tree));
            if !is_complete {
                hints.insert(NOT_OBSERVED.to_owned());
            }
        }
        for (pending, result) in judged {
            let file = &mut ran[pending.file];
            file.ran_with_others |=
                !file.member.exclusive && context.limits.jobs > 1 && self.pending.len() > 1;
            file.result.tests[pending.result] = result;
        }
        Ok(ran)
    }

    /// A hint for each file whose tests pass apart, and fail in one process as `cargo test` runs them.
    pub fn try_in_one_process(
        &self,
        tester: &mut Supervisor,
        ran: &[TestRun<'_>],
    ) -> Result<Vec<String>> {
        let mut hints = Vec::new();
        for tests in self.pending.chunk_by(|a, b| a.file == b.file) {
            let result = &ran[tests[0].file].result;
            if tests.len() < 2 || result.is_red() {
                continue;
            }
            let mut process = self.commands[tests[0].binary].clone();
            process
                .command
                .extend(Some(tests[0].prefix.clone()).filter(|prefix| !prefix.is_empty()));
            if matches!(tester.run(process)?.end, ProcessEnd::Exit(1..) | ProcessEnd::Signal(_)) {
                hints.push(format!(
                    "the tests of `{}` fail in one process, as `cargo test` runs them, but a kept \
                     test has its own process; to keep that bug, write one test that takes each step",
                    result.id
                ));
            }
        }
        Ok(hints)
    }
}

/// Says why a test was not found, if the compiler has accepted a file that we could not read.
fn unreadable(graft: &Graft<'_>) -> Option<String> {
    let file = graft.unreadable.as_ref()?;
    Some(format!("it is not as it was accepted, or {file} has syntax that cargo-keep cannot read"))
}

/// The files in rustc's dep-info, where each stands once on a line of its own.
fn files_read(dep_info: &str) -> Vec<String> {
    let lines = dep_info.lines().filter(|line| !line.starts_with('#'));
    lines.filter_map(|line| line.strip_suffix(':')).map(|file| file.replace("\\ ", " ")).collect()
}
