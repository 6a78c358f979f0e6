//! Builds the image that a Dockerfile describes.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result};
use bollard::errors::Error;
use bollard::query_parameters::BuildImageOptionsBuilder;
use futures_util::{StreamExt, stream};

use super::login::{self, Logins};
use super::{Image, pull};
use crate::model::event::{Event, Observer};
use crate::model::outcome::shorten;
use crate::model::path;
use crate::model::problem::problem;
use crate::os::file;
use crate::sandbox::Recipe;
use crate::sandbox::docker::engine::{self, CHECKOUT_LABEL, Engine, engine_error, logged};

const LINES_SHOWN: usize = 20;

/// Builds the image unless the engine has it. The tag holds the recipe's digest, so that one is up to date.
pub fn find_or_build(
    engine: &Engine,
    recipe: &Recipe,
    label: &str,
    observer: &dyn Observer,
) -> Result<Image> {
    let tag = format!("cargo-keep-built:{label}-{}", recipe.digest.short());
    let title = format!("image from {}", recipe.name);
    if let Some(image) = pull::find_local(engine, &tag, &title)? {
        return Ok(image);
    }
    observer.notify(Event::Preparing(&title));
    if let Err(error) =
        engine.runtime.block_on(logged("build image", build(engine, recipe, &tag, label, observer)))
    {
        // The archive may be what was wrong, and the next run makes another.
        file::remove(&recipe.archive)?;
        return Err(error);
    }
    // Older images go only now, since the build reuses their layers. Any that are in use are left for `clean`.
    let _ = engine.runtime.block_on(engine::remove_images(&engine.docker, label, Some(&tag)));
    pull::find_local(engine, &tag, &title)?.with_context(|| format!("the build gave no {title}"))
}

async fn build(
    engine: &Engine,
    recipe: &Recipe,
    tag: &str,
    label: &str,
    observer: &dyn Observer,
) -> Result<()> {
    let archive = File::open(&recipe.archive)
        .with_context(|| format!("cannot read {}", recipe.archive.display()))?;
    let chunks = std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        let read = (&archive).take(1 << 20).read_to_end(&mut chunk);
        read.map(|length| (length > 0).then(|| chunk.into())).transpose()
    });
    let options = BuildImageOptionsBuilder::new()
        .dockerfile(path::file_name(&recipe.name))
        .t(tag)
        .labels(&HashMap::from([(CHECKOUT_LABEL, label)]))
        .rm(true)
        .forcerm(true);
    let docker = login::client(&engine.docker);
    let mut reports = std::pin::pin!(docker.build_image(
        options.build(),
        Some(Logins::of_user().for_build(&recipe.text)),
        Some(bollard::body_try_stream(stream::iter(chunks))),
    ));
    let mut log = VecDeque::new();
    while let Some(report) = reports.next().await {
        let output = match report {
            Ok(report) => report.stream.unwrap_or_default(),
            Err(Error::DockerStreamError { error: why })
            | Err(Error::DockerResponseServerError { message: why, .. }) => {
                log.push_back(why);
                return Err(failed(&recipe.name, &Vec::from(log).join("\n")));
            }
            Err(error) => return Err(engine_error(&format!("build {}", recipe.name), &error)),
        };
        for line in
            console::strip_ansi_codes(&output).lines().filter(|line| !line.trim().is_empty())
        {
            observer.notify(Event::Preparing(&format!("{}: {}", recipe.name, shorten(line, 60))));
            log.push_back(shorten(line, 400));
            log.drain(..log.len().saturating_sub(LINES_SHOWN));
        }
    }
    Ok(())
}

fn failed(name: &str, log: &str) -> anyhow::Error {
    let help = if log.contains("BuildKit") || log.to_lowercase().contains("unknown flag") {
        "BuildKit's syntax is not supported; run `docker build` yourself, and name the result as \
         `image` in .keep/config.toml"
            .to_owned()
    } else {
        format!(
            "correct {name}; it can copy the files beside and below it that git does not ignore"
        )
    };
    problem(format!("cannot build the image from {name}:\n{}", log.trim_end()), help)
}
