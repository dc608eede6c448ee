//! The part of `argocd-cm` that rendering reads.

use std::collections::BTreeMap;

const BUILD_OPTIONS: &str = "kustomize.buildOptions";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RenderSettings {
    /// With a tool turned off, its sources are read as directories.
    pub helm_enabled: bool,
    pub kustomize_enabled: bool,
    pub jsonnet_enabled: bool,
    /// The URL schemes that a Helm values file may have.
    pub values_file_schemes: Vec<String>,
    pub kustomize_build_options: Vec<String>,
    /// By the name that an app's `kustomize.version` gives.
    pub kustomize_versions: BTreeMap<String, KustomizeVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KustomizeVersion {
    pub program: String,
    pub build_options: Vec<String>,
}

impl Default for RenderSettings {
    fn default() -> Self {
        Self {
            helm_enabled: true,
            kustomize_enabled: true,
            jsonnet_enabled: true,
            values_file_schemes: vec!["https".to_owned(), "http".to_owned()],
            kustomize_build_options: Vec::new(),
            kustomize_versions: BTreeMap::new(),
        }
    }
}

impl RenderSettings {
    pub fn from_config(data: &BTreeMap<String, String>) -> Result<Self, String> {
        let is_enabled = |key: &str| data.get(key).is_none_or(|value| value.is_empty() || value == "true");
        let words = |key: &str| data.get(key).map(|text| text.split_whitespace().map(str::to_owned).collect());
        let mut settings = Self {
            helm_enabled: is_enabled("helm.enable"),
            kustomize_enabled: is_enabled("kustomize.enable"),
            jsonnet_enabled: is_enabled("jsonnet.enable"),
            kustomize_build_options: words(BUILD_OPTIONS).unwrap_or_default(),
            ..Self::default()
        };
        if let Some(schemes) = data.get("helm.valuesFileSchemes") {
            let schemes = schemes.split(',').map(str::trim).filter(|scheme| !scheme.is_empty());
            settings.values_file_schemes = schemes.map(str::to_lowercase).collect();
        }
        for (key, program) in data {
            let Some(name) = key.strip_prefix("kustomize.path.").or_else(|| key.strip_prefix("kustomize.version."))
            else {
                continue;
            };
            let own_options = words(&format!("{BUILD_OPTIONS}.{name}"));
            let build_options = own_options.unwrap_or_else(|| settings.kustomize_build_options.clone());
            let version = KustomizeVersion { program: program.trim().to_owned(), build_options };
            if settings.kustomize_versions.insert(name.to_owned(), version).is_some() {
                return Err(format!("{key}: found duplicate kustomize version: {name}"));
            }
        }
        Ok(settings)
    }

    /// The same, but a render runs no program that the settings name or that a repository brings.
    #[must_use]
    pub fn without_foreign_programs(&self) -> Self {
        let version = |(name, version): (&String, &KustomizeVersion)| {
            let build_options = without_programs(&version.build_options);
            (name.clone(), KustomizeVersion { program: "kustomize".to_owned(), build_options })
        };
        Self {
            kustomize_build_options: without_programs(&self.kustomize_build_options),
            kustomize_versions: self.kustomize_versions.iter().map(version).collect(),
            ..self.clone()
        }
    }
}

fn without_programs(options: &[String]) -> Vec<String> {
    let (mut words, mut kept) = (options.iter(), Vec::new());
    while let Some(word) = words.next() {
        let (flag, value) = word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
        match flag.replace('_', "-").as_str() {
            "--helm-command" if value.is_none() => _ = words.next(),
            "--helm-command" | "--enable-alpha-plugins" | "--enable-exec" => {}
            _ => kept.push(word.clone()),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_options_that_run_programs_are_taken_out() {
        let options = "--enable_alpha_plugins --helm-command /x --enable-helm --enable-exec=true --helm-command=/y";
        let data = [(BUILD_OPTIONS, options), ("kustomize.path.old", "/bin/other")];
        let settings = RenderSettings::from_config(&data.map(|(key, value)| (key.into(), value.into())).into());
        let tame = settings.unwrap().without_foreign_programs();
        let version = KustomizeVersion { program: "kustomize".into(), build_options: vec!["--enable-helm".into()] };
        assert_eq!(tame.kustomize_build_options, version.build_options);
        assert_eq!(tame.kustomize_versions["old"], version);
    }
}
