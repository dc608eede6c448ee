//! Makes an Application of each row.

use serde_json::Value as Json;
use tiphys_api::cd::Application;
use tiphys_api::cd::names::finalizer;
use tiphys_api::json::Json as _;
use tiphys_api::patch::{self, Schema};
use tiphys_api::{FieldPath, manifest};
use tiphys_template::Value;

use super::error::{Result, fail, gather};
use super::kind::Kind;
use super::row::Parameters;
use super::run::{Run, check_count};
use crate::value::is_zero;

impl Run<'_> {
    pub(super) fn applications(&mut self) -> Result<Vec<Application>> {
        let spec = &self.set.spec;
        let entries = spec.generators.iter().enumerate();
        let generators = entries.flat_map(|(index, entry)| Kind::all_of(entry).map(move |kind| (index, entry, kind)));
        let results = gather(generators.map(|(index, entry, kind)| {
            let path = FieldPath::root().key("spec").key("generators").index(index);
            Ok((self.rows(entry, kind, &path)?, kind, path.key(kind.field())))
        }))?;
        check_count(results.iter().map(|(rows, ..)| rows.len()).sum())?;
        let mut apps = Vec::new();
        for (rows, kind, path) in results {
            let mut template = kind.template().to_json();
            fill_gaps(&mut template, spec.template.to_json());
            for row in rows {
                let app = self.application(&template, row.parameters);
                apps.push(app.map_err(|halt| halt.within(format_args!("{path}: {}", row.origin)).while_rendering())?);
            }
        }
        Ok(apps)
    }

    fn application(&mut self, template: &Json, parameters: Parameters) -> Result<Application> {
        // As in Argo CD, a row with no values gives the template as it is, without even the finalizer.
        let is_rendered = !parameters.is_empty();
        let data = Value::from(parameters);
        let filled = match is_rendered {
            true => self.engine.document(template, &data, &FieldPath::root().key("template"))?,
            false => self.engine.spend(template.to_string().len()).map(|()| template.clone())?,
        };
        let mut app = Application::from_json(filled).map_err(fail)?;
        if is_rendered && !self.set.spec.preserves_resources_on_deletion() {
            app.metadata.finalizers.get_or_insert_with(|| vec![finalizer::RESOURCES.to_owned()]);
        }
        if let Some(source) = &self.set.spec.template_patch {
            app = self.patched(&app, source, &data).map_err(|halt| halt.within("templatePatch"))?;
        }
        app.metadata.namespace = Some(self.namespace().to_owned());
        Ok(app)
    }

    fn patched(&mut self, app: &Application, source: &str, data: &Value) -> Result<Application> {
        let patch = manifest::parse_value(&self.engine.text(source, data)?)
            .map_err(|cause| fail(format_args!("once rendered, it is not YAML: {cause}")))?;
        let mut object = app.to_json();
        patch::strategic_merge(&mut object, &patch, Schema::Application).map_err(fail)?;
        // Aliases can make far more of a patch than its text.
        self.engine.spend(object.to_string().len())?;
        let (mut patched, unknown) = Application::from_json_with_unknown(object).map_err(fail)?;
        self.warnings.extend(unknown.iter().map(|path| format!("templatePatch: {path} is not a field of Application")));
        // Whoever may write the set was checked against the template's project.
        if patched.spec.project != app.spec.project {
            patched.spec.project.clone_from(&app.spec.project);
            self.warnings.insert("templatePatch: spec.project cannot be patched".to_owned());
        }
        Ok(patched)
    }
}

/// Takes from the set's template whatever a generator's leaves empty. Lists, and Helm's values, are taken whole.
fn fill_gaps(own: &mut Json, fallback: Json) {
    match (own, fallback) {
        (Json::Object(fields), Json::Object(fallback)) => {
            for (key, value) in fallback {
                let is_whole = key == "valuesObject";
                let field = fields.entry(key).or_insert(Json::Null);
                if field.is_null() || !is_whole {
                    fill_gaps(field, value);
                }
            }
        }
        (own, fallback) if own.is_null() || is_zero(own) => *own = fallback,
        _ => {}
    }
}
