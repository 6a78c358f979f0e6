//! Runs each of some kept files once: plan, materialize, build, list, run.

use anyhow::Result;

use super::execute::Execution;
use super::in_place::{Blame, EditedFiles};
use super::plan::{self, Batch, Binary, Build, CrateRoot, PlannedTest};
use super::{build, examples, run_by_tests};
use crate::in_place::graft::Graft;
use crate::model::path::{RepoPath, SandboxPath};
use crate::model::test::{FileResult, Status, TestResult};
use crate::runner::build_output::{BuildOutput, CompileError, not_built};
use crate::runner::copy::dependencies::Dependencies;
use crate::runner::copy::overlay::Overlay;
use crate::runner::session::{CargoSettings, Session};
use crate::runner::{RunContext, RunError, remap_paths};
use crate::sandbox::supervisor::Supervisor;

/// One run of a kept file.
pub struct TestRun<'a> {
    pub member: PlannedTest<'a>,
    pub result: FileResult,
    /// Whether it shared a binary, or other tests ran at the same time.
    pub ran_with_others: bool,
}

#[derive(Default)]
struct RoundState<'a> {
    ran: Vec<TestRun<'a>>,
    /// The files that have no result yet, as when their shared binary did not build.
    pending: Vec<PlannedTest<'a>>,
}

/// Runs each member once. A file that does not compile costs only its own tests.
pub fn run<'t>(session: &mut Session<'_>, members: &[PlannedTest<'t>]) -> Result<Vec<TestRun<'t>>> {
    let context = session.context;
    let mut state = RoundState { ran: Vec::new(), pending: members.to_vec() };
    while !state.pending.is_empty() {
        for batch in plan::plan(&std::mem::take(&mut state.pending), &context.snapshot.files) {
            match materialize(session, &batch) {
                Ok(()) => run_batch(session, &batch, &mut state)?,
                Err(error) => state.fail(batch.members(), &error.into_test_result()?),
            }
        }
    }
    for run in &mut state.ran {
        for result in &mut run.result.tests {
            remap_paths::for_kept(context, run.member.test, result);
        }
        let graft = run.member.test.graft.as_ref().filter(|_| run.member.uses_project_helpers);
        run.result.new_helpers = graft.and_then(Graft::new_helpers);
    }
    Ok(state.ran)
}

pub(in crate::runner) fn materialize(
    session: &mut Session<'_>,
    batch: &Batch<'_>,
) -> Result<(), RunError> {
    let tests: Vec<_> = batch.tests().map(|test| &test.path).collect();
    session.edited.prepare(batch, &session.context.index);
    let overlay = Overlay::of_batch(batch, &session.edited, session.context.snapshot)?;
    session.materialize(&overlay, &tests, CargoSettings::Filtered)
}

/// Builds the binaries of `build`. The copy must have been materialized.
pub fn compile(session: &mut Session<'_>, build: &Build<'_>) -> Result<BuildOutput> {
    let wanted = run_by_tests::wanted(build, session.context.snapshot, &session.mirror);
    let built = build::build(session.context, &mut session.builder, build, &wanted)?;
    let ours =
        build.binaries.iter().filter(|it| matches!(it.root, CrateRoot::Own | CrateRoot::Shared(_)));
    session.binaries.extend(
        ours.filter_map(|it| {
            Some(built.artifacts.get(&it.target)?.executable.as_ref()?.to_string())
        }),
    );
    Ok(built)
}

impl<'a> RoundState<'a> {
    /// Gives every test of `members` the result `failure`, without running it.
    fn fail(&mut self, members: impl Iterator<Item = PlannedTest<'a>>, failure: &TestResult) {
        self.ran.extend(members.map(|member| TestRun {
            member,
            result: member.test.job.synthetic(failure),
            ran_with_others: false,
        }));
    }

    /// Sorts out the tests in place whose binary was not built, and leaves the others for another try. One whose
    /// accepted helpers may be at fault gets that try too, with the project's.
    fn fail_or_take_out(
        &mut self,
        context: &RunContext<'_>,
        edited: &mut EditedFiles,
        members: &[PlannedTest<'a>],
        errors: &[&CompileError],
        stderr: &str,
    ) {
        let restores = |member: &PlannedTest<'_>| !member.restoring().is_empty();
        let blamed = match edited.blame(context, members, errors.iter().copied()) {
            Blame::Tests(blamed) => blamed,
            Blame::Product => {
                let may_be_ours = members.iter().any(restores);
                let suspects = members.iter().filter(|member| !may_be_ours || restores(member));
                suspects.map(|member| (*member, errors.to_vec())).collect()
            }
        };
        for member in members {
            match blamed.iter().find(|(blamed, _)| blamed.test.job.id == member.test.job.id) {
                None => self.pending.push(*member),
                Some(_) if restores(member) => {
                    self.pending.push(PlannedTest { uses_project_helpers: true, ..*member });
                }
                Some((_, errors)) => {
                    let mut failure = not_built(errors.iter().copied(), stderr);
                    edited.trace(context, member, &mut failure);
                    self.fail([*member].into_iter(), &failure);
                }
            }
        }
    }

    /// Fails the members of a binary that was not built, or splits it for another try.
    fn fail_or_split(
        &mut self,
        context: &RunContext<'_>,
        binary: &Binary<'a>,
        built: &BuildOutput,
    ) {
        let own_errors = built.errors.get(&binary.target).map_or(&[][..], Vec::as_slice);
        let files = own_errors.iter().flat_map(|error| &error.files);
        let named: Vec<RepoPath> = files.map(|file| remap_paths::in_tree(context, file)).collect();
        let is_named =
            |member: &PlannedTest<'_>| member.test.paths().any(|path| named.contains(path));
        let any_is_named = binary.members.iter().any(is_named);
        let is_product_error =
            own_errors.is_empty() || !any_is_named && matches!(binary.root, CrateRoot::Product(_));
        if binary.members.len() == 1 || is_product_error {
            let failure = not_built(built.common_errors.iter().chain(own_errors), &built.stderr);
            self.fail(binary.members.iter().copied(), &failure);
        } else {
            // The error may be in an innocent file, so none is believed until it shows in a file alone.
            self.pending.extend(binary.members.iter().map(|member| PlannedTest {
                own_binary: is_named(member) || !any_is_named,
                ..*member
            }));
        }
    }
}

fn run_batch<'t>(
    session: &mut Session<'_>,
    batch: &Batch<'t>,
    state: &mut RoundState<'t>,
) -> Result<()> {
    // All stamps are taken first, since one package's build runs the build scripts of others.
    let stamp = |build| session.builder.stamps(&in_sandbox(session.context, &watched(build)));
    let stamps: Vec<_> = batch.builds.iter().map(stamp).collect::<Result<_>>()?;
    let mut tester = session.tester()?;
    for (build, before_build) in batch.builds.iter().zip(&stamps) {
        if let Err(error) = build_and_run(session, build, before_build, &mut tester, state) {
            state.fail(build.members(), &error.into_test_result()?);
        }
    }
    session.idle_tester = Some(tester);
    Ok(())
}

fn build_and_run<'t>(
    session: &mut Session<'_>,
    build: &Build<'t>,
    before_build: &[Vec<u8>],
    tester: &mut Supervisor,
    state: &mut RoundState<'t>,
) -> Result<(), RunError> {
    let context = session.context;
    let watched = watched(build);
    let paths = in_sandbox(context, &watched);
    let altered = |before: &[Vec<u8>], after: &[Vec<u8>]| -> Vec<&RepoPath> {
        let stamps = watched.iter().zip(before.iter().zip(after));
        stamps.filter(|(_, (before, after))| before != after).map(|(path, _)| *path).collect()
    };

    if matches!(build.binaries[0].root, CrateRoot::Examples) {
        session.start_services()?;
        state.ran.extend(examples::run(session, build)?);
        return Ok(session.services.check()?);
    }
    let built = compile(session, build)?;
    let after_build = session.builder.stamps(&paths)?;
    if let Some(path) = altered(before_build, &after_build).first() {
        let message = format!("the build changed {path} in the copy, and that file is pinned");
        return Err(TestResult::of_build(Status::Tampered, message).into());
    }
    if !built.artifacts.is_empty() {
        session.start_services()?;
    }

    let Some(Dependencies { resolution, .. }) = &session.dependencies else { return Ok(()) };
    let mut execution = Execution::list(context, tester, build, &built, resolution)?;
    let mut unbuilt: Vec<_> = build.binaries.iter().collect();
    unbuilt.retain(|binary| !built.artifacts.contains_key(&binary.target));
    if (execution.suggests_damage || !unbuilt.is_empty() && built.suggests_damage())
        && session.clear_build_cache()?
    {
        state.pending.extend(build.members());
        return Ok(());
    }
    if matches!(build.binaries[0].root, CrateRoot::InPlace(_)) {
        let members = Vec::from_iter(unbuilt.iter().flat_map(|binary| &binary.members).copied());
        let errors = Vec::from_iter(built.all_errors());
        state.fail_or_take_out(context, &mut session.edited, &members, &errors, &built.stderr);
    } else {
        unbuilt.into_iter().for_each(|binary| state.fail_or_split(context, binary, &built));
    }
    let mut ran = execution.run(tester, &mut session.hints)?;
    session.services.check()?;
    let altered = altered(&after_build, &tester.stamps(&paths)?);
    for run in &mut ran {
        note_alterations(run, &altered);
        run.result.tests.iter_mut().for_each(|it| session.edited.trace(context, &run.member, it));
    }
    if session.tries_one_process && build.members().all(|member| member.test.graft.is_none()) {
        session.hints.extend(execution.try_in_one_process(tester, &ran)?);
    }
    state.ran.extend(ran);
    Ok(())
}

/// Lists the files of a build that nothing may alter.
fn watched<'b>(build: &'b Build<'_>) -> Vec<&'b RepoPath> {
    let roots = build.binaries.iter().filter_map(|binary| match &binary.root {
        CrateRoot::Shared(root) => Some(root),
        _ => None,
    });
    build.members().flat_map(|member| member.test.paths()).chain(roots).collect()
}

fn in_sandbox(context: &RunContext<'_>, paths: &[&RepoPath]) -> Vec<SandboxPath> {
    paths.iter().map(|path| context.in_sandbox(path)).collect()
}

/// Fails the passes of a run that wrote to a pinned file, which may have been made to agree with the bug.
fn note_alterations(run: &mut TestRun<'_>, altered: &[&RepoPath]) {
    let job = run.member.test.job;
    let own = run.member.test.support.iter().filter(|(path, _)| altered.contains(path));
    run.result.altered = own.map(|(_, file)| file.path.clone()).collect();
    let is_forbidden = |path: &&_| job.tests.is_some() && !job.writable.contains(path);
    if let Some(path) = run.result.altered.iter().find(is_forbidden) {
        let message = format!("the run changed {path} in the copy, and that file is pinned");
        for result in run.result.tests.iter_mut().filter(|result| result.has_passed()) {
            *result = job.result_of(&result.test.name, Status::Tampered, &message);
        }
    }
}
