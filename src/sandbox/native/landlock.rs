//! The Landlock level: the local sandbox, in which only the files that a container would show can be opened.

use std::path::Path;

use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::process::{Pid, Resource};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::root::DEVICES;
use crate::model::outcome::NativeLevel;
use crate::sandbox::host::{HostView, skeleton};
use crate::sandbox::local::LocalSandbox;
use crate::sandbox::{Channel, Role, Sandbox, SandboxInfo, ScratchDirs, child};

/// Before this version no file can be moved to another directory, as rustc and cargo do.
const OLDEST: ABI = ABI::V2;
/// The last version whose rights are asked for. An older kernel enforces those that it has.
const NEWEST: ABI = ABI::V9;
/// The files in `/etc` that the other sandboxes make up.
const NAME_FILES: &[&str] = &["passwd", "group", "nsswitch.conf", "hosts"];

pub struct LandlockSandbox {
    local: LocalSandbox,
    view: HostView,
}

pub fn probe() -> Result<()> {
    ruleset().map(drop).ok().context("the kernel offers no Landlock of Linux 5.19 or later")
}

fn ruleset() -> Result<RulesetCreated> {
    let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let rest = required.handle_access(AccessFs::from_all(OLDEST))?;
    let rest = rest.set_compatibility(CompatLevel::BestEffort);
    Ok(rest.handle_access(AccessFs::from_all(NEWEST))?.scope(Scope::from_all(NEWEST))?.create()?)
}

impl LandlockSandbox {
    pub fn open(view: HostView) -> Result<Self> {
        let mut local = LocalSandbox::open(view.config.clone(), "landlock")?;
        let info = &mut local.info;
        info.environment = super::environment(NativeLevel::Landlock, &info.compiler);
        info.identity = view.identity(&info.compiler, &info.identity);
        Ok(Self { local, view })
    }

    fn rules(&self, role: Role) -> Result<RulesetCreated> {
        let info = self.info();
        let [read, write] = [AccessFs::from_read(NEWEST), AccessFs::from_all(NEWEST)];
        let scratch = self.local.scratch_dir()?;
        let hidden = self.view.hidden();
        let mut rules = ruleset()?;
        for bind in self.view.binds(info, role)? {
            let access = if bind.is_writable { write } else { read };
            allow_except(&mut rules, bind.host.as_ref(), access, &hidden)?;
        }
        let target_tmp = info.paths.target.join("tmp");
        let writable = DEVICES.iter().map(Path::new).chain([scratch, target_tmp.as_ref()]);
        let in_etc = skeleton::SYSTEM_FACTS
            .iter()
            .chain(NAME_FILES)
            .map(|name| Path::new("/etc").join(name));
        // A cargo that starts in the copy stops at any config above it that it cannot read.
        let cargo_configs = (self.view.config.copy.ancestors())
            .flat_map(|dir| ["config", "config.toml"].map(|name| dir.join(".cargo").join(name)))
            .filter(|path| std::fs::read_to_string(path).is_ok_and(|text| !text.contains("token")));
        let readable = in_etc.chain(cargo_configs).chain(["/proc".into(), "/sys".into()]);
        // Paths that are missing get no rule.
        Ok(rules
            .add_rules(path_beneath_rules(writable, write))?
            .add_rules(path_beneath_rules(readable, read))?)
    }
}

/// Landlock cannot deny a part of what it allows, so a directory above a `hidden` one is allowed entry by entry.
fn allow_except(
    rules: &mut RulesetCreated,
    path: &Path,
    access: BitFlags<AccessFs>,
    hidden: &[String],
) -> Result<()> {
    let Ok(path) = path.canonicalize() else { return Ok(()) };
    if !hidden.iter().any(|dir| Path::new(dir).starts_with(&path)) {
        rules.add_rules(path_beneath_rules([path], access))?;
    } else if !hidden.iter().any(|dir| path == Path::new(dir)) {
        for entry in std::fs::read_dir(path)?.flatten().filter(|it| !it.path().is_symlink()) {
            allow_except(rules, &entry.path(), access, hidden)?;
        }
    }
    Ok(())
}

impl Sandbox for LandlockSandbox {
    fn info(&self) -> &SandboxInfo {
        self.local.info()
    }

    fn scratch(&self) -> Result<ScratchDirs> {
        self.local.scratch()
    }

    fn start(&self, role: Role) -> Result<Channel> {
        let mut command = self.local.command()?;
        command.args(super::limit_args(&self.view.config, role));
        // git stops at a system config that it cannot read.
        command.env("GIT_CONFIG_NOSYSTEM", "1");
        let rules = self.rules(role).context("cannot set up Landlock")?;
        // Both restrictions hold for one thread, and for the processes that it starts.
        let restricted = std::thread::spawn(move || {
            let none = CapabilitySet::empty();
            let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
            rustix::thread::set_capabilities(None, sets).context("cannot drop capabilities")?;
            rules.restrict_self().context("cannot apply Landlock")?;
            child::spawn(&mut command)
        });
        let process = restricted.join().ok().context("cannot apply Landlock")??;
        // The limit counts all of the user's threads, of which there are no more than the machine has.
        let limit = super::process_limit(rustix::system::sysinfo().procs.into());
        rustix::process::prlimit(Some(Pid::from_child(&process)), Resource::Nproc, limit)?;
        child::connect(process)
    }
}
