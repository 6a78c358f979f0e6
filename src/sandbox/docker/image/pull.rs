//! Finding an image by name, in the engine or else in its registry.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::errors::Error;
use bollard::query_parameters::CreateImageOptionsBuilder;
use futures_util::TryStreamExt;

use super::Image;
use super::login::{self, Logins};
use super::reference::Reference;
use crate::model::event::{Event, Observer};
use crate::model::problem::problem;
use crate::sandbox::docker::engine::{Engine, fault, status};

/// A pull that is getting anywhere reports several times a second.
const SILENCE: Duration = Duration::from_secs(300);
const USUAL_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub fn named(engine: &Engine, name: &str, observer: &dyn Observer) -> Result<Image> {
    let (reference, title) = (Reference::parse(name)?, format!("image {name}"));
    if let Some(image) = held(engine, name, &title)? {
        return Ok(image);
    }
    observer.notify(Event::Preparing(&format!("{title}: pulling")));
    engine.runtime.block_on(pull(engine, &reference, &title, observer))?;
    held(engine, name, &title)?.with_context(|| format!("the pull ended without the {title}"))
}

/// The image, if the engine has it.
pub fn held(engine: &Engine, name: &str, title: &str) -> Result<Option<Image>> {
    let found = match engine.runtime.block_on(engine.docker.inspect_image(name)) {
        Err(error) if status(&error) == Some(404) => return Ok(None),
        other => other.map_err(|error| fault(&format!("look up the {title}"), &error))?,
    };
    let config = found.config.unwrap_or_default();
    let path = config.env.iter().flatten().find_map(|variable| variable.strip_prefix("PATH="));
    Ok(Some(Image {
        id: found.id.with_context(|| format!("the engine gave no id for the {title}"))?,
        title: title.to_owned(),
        path: path.unwrap_or(USUAL_PATH).to_owned(),
        user: config.user.unwrap_or_default(),
    }))
}

async fn pull(
    engine: &Engine,
    reference: &Reference<'_>,
    title: &str,
    observer: &dyn Observer,
) -> Result<()> {
    let Reference { registry, repository, version } = reference;
    // A public image needs no login, so a helper's failure matters only if the pull fails too.
    let (credentials, trouble) = match Logins::of_user().find(registry) {
        Ok(credentials) => (credentials, String::new()),
        Err(why) => (None, format!("\n{why}")),
    };
    let failed = |why: String| {
        problem(
            format!("cannot pull the {title}: {why}{trouble}"),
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
        let report = tokio::time::timeout(SILENCE, reports.try_next()).await;
        let report = match report.map_err(|_| failed("it has stalled".into()))? {
            Ok(Some(report)) => report,
            Ok(None) => return Ok(()),
            Err(Error::DockerStreamError { error: why })
            | Err(Error::DockerResponseServerError { message: why, .. }) => {
                return Err(failed(why));
            }
            Err(error) => return Err(fault(&format!("pull the {title}"), &error)),
        };
        let bytes = report.progress_detail.and_then(|detail| detail.current.zip(detail.total));
        let (Some(layer), Some(bytes)) = (report.id, bytes) else { continue };
        let step = if report.status.as_deref() == Some("Downloading") {
            layers.insert(layer, bytes);
            let (done, of) =
                layers.values().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
            format!("{title}: pulling, {} of {} MiB", done >> 20, of >> 20)
        } else {
            format!("{title}: unpacking")
        };
        observer.notify(Event::Preparing(&step));
    }
}
