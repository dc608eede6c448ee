//! Volumes whose files come from ConfigMaps, Secrets and the pod's own fields.

use std::path::{Component, Path};

use tiphys_api::k8s::{DownwardAPIVolumeFile, KeyToPath, Volume, VolumeProjection};

use super::downward::Downward;
use super::error::SetupError;
use crate::config::{Config, Kind, unless_optional};
use crate::files;

const DEFAULT_MODE: i32 = 0o644;

pub(super) struct Projection<'a> {
    pub(super) folder: &'a Path,
    pub(super) config: &'a Config,
    pub(super) downward: Downward<'a>,
}

/// A ConfigMap or a Secret, and which of its keys to use.
struct Source<'a> {
    kind: Kind,
    name: &'a str,
    items: Option<&'a [KeyToPath]>,
    optional: Option<bool>,
}

pub(super) fn is_projected(volume: &Volume) -> bool {
    volume.config_map.is_some()
        || volume.secret.is_some()
        || volume.downward_api.is_some()
        || volume.projected.is_some()
}

impl Projection<'_> {
    pub(super) fn write(&self, volume: &Volume) -> Result<(), SetupError> {
        files::create_dir(self.folder)?;
        if let Some(from) = &volume.config_map {
            let (items, optional) = (from.items.as_deref(), from.optional);
            self.write_keys(&Source { kind: Kind::ConfigMap, name: &from.name, items, optional }, from.default_mode)?;
        }
        if let Some(from) = &volume.secret {
            let (items, optional) = (from.items.as_deref(), from.optional);
            let name = from.secret_name.as_deref().unwrap_or_default();
            self.write_keys(&Source { kind: Kind::Secret, name, items, optional }, from.default_mode)?;
        }
        if let Some(from) = &volume.downward_api {
            self.write_fields(from.items.as_deref(), from.default_mode)?;
        }
        if let Some(from) = &volume.projected {
            from.sources.iter().flatten().try_for_each(|part| self.write_part(part, from.default_mode))?;
        }
        Ok(())
    }

    fn write_part(&self, part: &VolumeProjection, mode: Option<i32>) -> Result<(), SetupError> {
        let source = match part {
            VolumeProjection { config_map: Some(from), .. } => Source {
                kind: Kind::ConfigMap,
                name: &from.name,
                items: from.items.as_deref(),
                optional: from.optional,
            },
            VolumeProjection { secret: Some(from), .. } => {
                Source { kind: Kind::Secret, name: &from.name, items: from.items.as_deref(), optional: from.optional }
            }
            VolumeProjection { downward_api: Some(from), .. } => return self.write_fields(from.items.as_deref(), mode),
            VolumeProjection { service_account_token: Some(_), .. } => return unsupported("serviceAccountToken"),
            VolumeProjection { cluster_trust_bundle: Some(_), .. } => return unsupported("clusterTrustBundle"),
            VolumeProjection { pod_certificate: Some(_), .. } => return unsupported("podCertificate"),
            _ => return Ok(()),
        };
        self.write_keys(&source, mode)
    }

    fn write_keys(&self, source: &Source<'_>, mode: Option<i32>) -> Result<(), SetupError> {
        let Source { kind, name, items, optional } = *source;
        let Some(entries) = unless_optional(self.config.object(kind, name), optional)? else { return Ok(()) };
        let Some(items) = items.filter(|items| !items.is_empty()) else {
            return entries.iter().try_for_each(|(key, content)| self.write_file(key, content, mode));
        };
        for item in items {
            if let Some(content) = unless_optional(self.config.value(kind, name, &item.key), optional)? {
                self.write_file(&item.path, content, item.mode.or(mode))?;
            }
        }
        Ok(())
    }

    fn write_fields(&self, items: Option<&[DownwardAPIVolumeFile]>, mode: Option<i32>) -> Result<(), SetupError> {
        for item in items.unwrap_or_default() {
            let content = match (&item.field_ref, &item.resource_field_ref) {
                (Some(field), _) => self.downward.field(&field.field_path)?,
                (None, Some(field)) => self.downward.resource(field, tiphys_api::names::container::MAIN)?,
                (None, None) => return Err(SetupError::Unsupported("a downwardAPI item with no reference".into())),
            };
            self.write_file(&item.path, content.as_bytes(), item.mode.or(mode))?;
        }
        Ok(())
    }

    fn write_file(&self, name: &str, content: &[u8], mode: Option<i32>) -> Result<(), SetupError> {
        let path = self.folder.join(inside(name)?);
        // A later source replaces an earlier one's file, whatever its mode.
        files::remove_tree(&path)?;
        Ok(files::write_file(&path, content, mode.unwrap_or(DEFAULT_MODE).cast_unsigned() & 0o777)?)
    }
}

fn unsupported(source: &str) -> Result<(), SetupError> {
    Err(SetupError::Unsupported(format!("a projected {source}")))
}

/// Lets through a path that stays inside whatever folder it is joined to.
pub(super) fn inside(path: &str) -> Result<&Path, SetupError> {
    let stays = Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if stays { Ok(Path::new(path)) } else { Err(SetupError::Escapes(path.into())) }
}
