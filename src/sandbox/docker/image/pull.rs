//! Finds an image by name, in the engine or else in its registry.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::errors::Error;
use bollard::query_parameters::CreateImageOptionsBuilder;
use futures_util::TryStreamExt;

use super::Image;
use super::login::{self, Logins};
use super::reference::ImageReference;
use crate::model::event::{Event, Observer};
use crate::model::problem::problem;
use crate::sandbox::docker::engine::{Engine, engine_error, logged, status};

/// The time without progress after which a pull has stalled. A working one reports several times a second.
const STALL_TIMEOUT: Duration = Duration::from_secs(300);
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub fn find_or_pull(engine: &Engine, name: &str, observer: &dyn Observer) -> Result<Image> {
    let reference = ImageReference::parse(name)?;
    let title = format!("image {name}");
    if let Some(image) = find_local(engine, name, &title)? {
        return Ok(image);
    }
    observer.notify(Event::Preparing(&format!("{title}: pulling")));
    engine.runtime.block_on(logged("pull image", pull(engine, &reference, &title, observer)))?;
    find_local(engine, name, &title)?.with_context(|| format!("the pull ended without the {title}"))
}

pub fn find_local(engine: &Engine, name: &str, title: &str) -> Result<Option<Image>> {
    let inspect = logged("inspect image", engine.docker.inspect_image(name));
    let found = match engine.runtime.block_on(inspect) {
        Err(error) if status(&error) == Some(404) => return Ok(None),
        other => other.map_err(|error| engine_error(&format!("look up the {title}"), &error))?,
    };
    let config = found.config.unwrap_or_default();
    let path = config.env.iter().flatten().find_map(|variable| variable.strip_prefix("PATH="));
    Ok(Some(Image {
        id: found.id.with_context(|| format!("the engine gave no id for the {title}"))?,
        title: title.to_owned(),
        path: path.unwrap_or(DEFAULT_PATH).to_owned(),
        user: config.user.unwrap_or_default(),
    }))
}

async fn pull(
    engine: &Engine,
    reference: &ImageReference<'_>,
    title: &str,
    observer: &dyn Observer,
) -> Result<()> {
    let ImageReference { registry, repository, version } = reference;
    // A public image needs no login, so a helper's failure matters only if the pull fails too.
    let (credentials, helper_error) = match Logins::of_user().find(registry) {
        Ok(credentials) => (credentials, String::new()),
        Err(why) => (None, format!("\n{why}")),
    };
    let failed = |why: String| {
        problem(
            format!("cannot pull the {title}: {why}{helper_error}"),
            format!(
                "check the name and the network, and `docker login {registry}` if it is private; \
                 `image` in .keep/config.toml chooses another"
            ),
        )
    };
    let options = CreateImageOptionsBuilder::new().from_image(repository).tag(version).build();
    let docker = login::client(&engine.docker);
    let mut reports = std::pin::pin!(docker.create_image(Some(options), None, credentials));
    let mut layers = BTreeMap::new();
    loop {
        let report = tokio::time::timeout(STALL_TIMEOUT, reports.try_next()).await;
        let report = match report.map_err(|_| failed("it has stalled".into()))? {
            Ok(Some(report)) => report,
            Ok(None) => return Ok(()),
            Err(Error::DockerStreamError { error: why })
            | Err(Error::DockerResponseServerError { message: why, .. }) => {
                return Err(failed(why));
            }
            Err(error) => return Err(engine_error(&format!("pull the {title}"), &error)),
        };
        let bytes = report.progress_detail.and_then(|detail| detail.current.zip(detail.total));
        let (Some(layer), Some(bytes)) = (report.id, bytes) else { continue };
        let step = if report.status.as_deref() == Some("Downloading") {
            layers.insert(layer, bytes);
            let done: i64 = layers.values().map(|(done, _)| done).sum();
            let total: i64 = layers.values().map(|(_, total)| total).sum();
            format!("{title}: pulling, {} of {} MiB", done >> 20, total >> 20)
        } else {
            format!("{title}: unpacking")
        };
        observer.notify(Event::Preparing(&step));
    }
}
