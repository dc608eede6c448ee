//! Deep links: addresses elsewhere, made from an app, a project or an object.

use jiff::Timestamp;
use serde_json::{Map, Value};
use tiphys_template::{Evaluator, GoTemplates, MissingKey, Variables};

use crate::value::{members, text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    title: String,
    /// A Go template.
    url: String,
    description: String,
    icon_class: String,
    /// An expression, or empty.
    condition: String,
}

impl Link {
    pub(crate) fn read(entry: &Value) -> Result<Self, String> {
        let [title, url, description, icon_class, condition] =
            ["title", "url", "description", "icon.class", "if"].map(|name| text(&entry[name]).to_owned());
        if title.is_empty() || url.is_empty() {
            return Err("a link needs a title and a url".to_owned());
        }
        GoTemplates::check(&url).map_err(|error| format!("url: {error}"))?;
        Ok(Self { title, url, description, icon_class, condition })
    }
}

/// The links whose condition holds for `data`, as Argo CD's `LinkInfo`.
///
/// One list serves objects of every kind, so a link that asks for a field which this one lacks does not apply to it.
pub fn render(links: &[Link], data: &Value) -> Vec<Value> {
    let mut variables = Variables::new();
    members(data).for_each(|(name, value)| variables.set(name, value));
    let (mut evaluator, mut templates) = (Evaluator::new(), GoTemplates::new(Timestamp::UNIX_EPOCH, 0));
    let data = data.into();
    let rendered = links.iter().filter_map(|link| {
        let applies = link.condition.is_empty() || evaluator.evaluate_bool(&link.condition, &variables).ok()?;
        let url = applies.then(|| templates.render(&link.url, &data, MissingKey::default()).ok())??;
        let fields = [
            ("title", &link.title),
            ("url", &url),
            ("description", &link.description),
            ("iconClass", &link.icon_class),
        ];
        let given = fields.into_iter().filter(|(_, text)| !text.is_empty());
        Some(given.map(|(name, text)| (name.to_owned(), text.as_str().into())).collect::<Map<_, _>>().into())
    });
    rendered.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_link_is_made_where_its_condition_holds() {
        let link = |condition| {
            let url = "https://logs.example/{{.resource.metadata.name}}";
            Link::read(&json!({"title": "Logs", "url": url, "if": condition})).unwrap()
        };
        let links = ["resource.kind == 'Pod'", "resource.kind == 'Job'", "resource.spec.a.b == 1"].map(link);
        let data = json!({"resource": {"kind": "Pod", "metadata": {"name": "web"}}});
        assert_eq!(render(&links, &data), [json!({"title": "Logs", "url": "https://logs.example/web"})]);
    }
}
