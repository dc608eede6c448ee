//! Jsonnet. An import is always a literal, so the plan finds every file that an evaluation can read. A child process
//! evaluates, under the caps of any program. It is handed those files, and opens none.

mod complaint;
mod evaluator;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rsjsonnet_lang::arena::Arena;
use rsjsonnet_lang::interner::StrInterner;
use rsjsonnet_lang::lexer::Lexer;
use rsjsonnet_lang::span::SpanManager;
use rsjsonnet_lang::token::{STokenKind, TokenKind};
use tiphys_api::cd::{ApplicationSourceJsonnet, JsonnetVar};
use tiphys_api::manifest::MAX_BYTES;

pub use self::evaluator::evaluate_jsonnet;
use self::evaluator::{OUTPUT_FILE, Task, Unit, Variable};
use super::Site;
use super::directory::SKIP_MARKER;
use crate::cache::Cache;
use crate::error::{Result, SourceErrorKind, fault, too_large};
use crate::machine::{Machine, Program, blocking};
use crate::tree::{EntryBudget, Id, Node, TreePath};

/// What each file imports, so that an unchanged library is not read again at every commit.
pub(crate) struct Imports(Cache<Id, Scan>);

impl Default for Imports {
    fn default() -> Self {
        Self(Cache::new(4 << 20))
    }
}

#[derive(Default)]
struct Scan {
    /// Each path, and whether it is imported as code.
    imports: Vec<(String, bool)>,
    has_skip_marker: bool,
}

#[derive(Hash)]
pub(super) struct Evaluation {
    /// Its units have no content yet.
    task: Task,
    contents: Vec<Content>,
}

#[derive(Clone, Hash)]
enum Content {
    File(Node),
    Text(String),
}

struct Planner<'a> {
    site: &'a Site<'a>,
    /// Where an import is looked for after the importer's own folder, in order.
    search_path: Vec<TreePath>,
    evaluation: Evaluation,
    /// By path, and by whether they are code.
    units: HashMap<(TreePath, bool), usize>,
    /// Code whose imports have yet to be found, with its folder.
    pending: Vec<(usize, TreePath)>,
}

impl Evaluation {
    /// Nothing if the file asks to be skipped.
    pub(super) async fn plan(
        site: &Site<'_>,
        settings: &ApplicationSourceJsonnet,
        path: TreePath,
        file: Node,
    ) -> Result<Option<Self>> {
        let imports = &site.app.services.renderer.imports;
        if imports.of(Content::File(file.clone())).await?.has_skip_marker {
            return Ok(None);
        }
        let libraries = settings.libs.iter().rev().map(|library| TreePath::root().join_or_from_root(library));
        let search_path = libraries.chain([Ok(site.folder.clone())]).collect::<Result<_>>()?;
        let evaluation = Self { task: Task::default(), contents: Vec::new() };
        let mut planner = Planner { site, search_path, evaluation, units: HashMap::new(), pending: Vec::new() };
        planner.add_file(path, file, true);
        planner.evaluation.task.external = planner.add_variables("extVar", &settings.ext_vars);
        planner.evaluation.task.arguments = planner.add_variables("tla", &settings.tlas);
        let mut budget = EntryBudget::default();
        while let Some((unit, folder)) = planner.pending.pop() {
            let scan = imports.of(planner.evaluation.contents[unit].clone()).await?;
            budget.spend(scan.imports.len())?;
            for (written, is_code) in &scan.imports {
                let found = planner.find(&folder, written, *is_code).await?;
                planner.evaluation.task.units[unit].imports.insert(written.clone(), found);
            }
        }
        Ok(Some(planner.evaluation))
    }

    /// Returns JSON.
    pub(super) async fn run(&self, machine: &Machine) -> Result<Vec<u8>> {
        let (mut task, mut total) = (self.task.clone(), 0);
        for (unit, content) in task.units.iter_mut().zip(&self.contents) {
            let content = content.read().await?;
            total += content.len();
            if total > MAX_BYTES {
                return Err(too_large("the sum of its imports", MAX_BYTES as u64));
            }
            unit.content = BASE64_STANDARD.encode(content);
        }
        let (path, arguments) = &machine.options.jsonnet_command;
        let program = Program::at("Jsonnet", path).ok_or_else(|| fault!(Internal, "{} is gone", path.display()))?;
        let home = machine.folder()?;
        let mut call = machine.call(&program, home.path());
        // The allocator would map 1 GiB at its start, which may be before the limit on memory is set.
        call.command.args(arguments).env("MIMALLOC_ARENA_RESERVE", "32MiB");
        call.output_for(&serde_json::to_vec(&task).map_err(std::io::Error::from)?).await?;
        let output = home.path().join(OUTPUT_FILE);
        if tokio::fs::metadata(&output).await?.len() > MAX_BYTES as u64 {
            return Err(too_large("its output", MAX_BYTES as u64));
        }
        Ok(tokio::fs::read(output).await?)
    }
}

impl Planner<'_> {
    /// The unit that an import means, or else what to say if the import is ever evaluated.
    async fn find(&mut self, folder: &TreePath, written: &str, is_code: bool) -> Result<Result<usize, String>> {
        let mut complaint = "no match locally or in the Jsonnet library paths".to_owned();
        for folder in [std::slice::from_ref(folder), &self.search_path].concat() {
            let found = async {
                let path = folder.join(written)?;
                Ok(self.site.tree.file(&path).await?.map(|file| (path, file)))
            };
            let found: Result<_> = found.await;
            match found {
                Ok(Some((path, file))) => return Ok(Ok(self.add_file(path, file, is_code))),
                Ok(None) => {}
                Err(error) if error.kind == SourceErrorKind::Invalid => complaint = error.message,
                Err(error) => return Err(error),
            }
        }
        Ok(Err(complaint))
    }

    fn add_file(&mut self, path: TreePath, file: Node, is_code: bool) -> usize {
        let key = (path, is_code);
        if let Some(&unit) = self.units.get(&key) {
            return unit;
        }
        let unit = self.add(key.0.to_string(), Content::File(file), is_code.then(|| key.0.parent()));
        self.units.insert(key, unit);
        unit
    }

    /// Of two with one name, the later holds.
    fn add_variables(&mut self, kind: &str, variables: &[JsonnetVar]) -> BTreeMap<String, Variable> {
        let add = |JsonnetVar { name, value, code }: &JsonnetVar| {
            let value = self.site.variables.fill(value);
            let variable = match code {
                true => Variable::Code(self.add(
                    format!("<{kind}:{name}>"),
                    Content::Text(value),
                    Some(self.site.folder.clone()),
                )),
                false => Variable::Text(value),
            };
            (name.clone(), variable)
        };
        variables.iter().map(add).collect()
    }

    /// Code has a `folder`, from which its imports are found.
    fn add(&mut self, name: String, content: Content, folder: Option<TreePath>) -> usize {
        let unit = self.evaluation.contents.len();
        self.evaluation.task.units.push(Unit { name, ..Unit::default() });
        self.evaluation.contents.push(content);
        self.pending.extend(folder.map(|folder| (unit, folder)));
        unit
    }
}

impl Content {
    async fn read(&self) -> Result<Vec<u8>> {
        match self {
            Self::File(file) => file.read().await,
            Self::Text(text) => Ok(text.clone().into_bytes()),
        }
    }
}

impl Imports {
    async fn of(&self, content: Content) -> Result<Arc<Scan>> {
        let id = Id::of(&content);
        if let Some(scan) = self.0.get(&id) {
            return Ok(scan);
        }
        let code = content.read().await?;
        let scan = Arc::new(blocking(move || Ok(scan(&code))).await?);
        self.0.insert(id, Arc::clone(&scan), scan.imports.iter().map(|(path, _)| path.len() as u64 + 48).sum());
        Ok(scan)
    }
}

/// Stops at a fault, which the evaluator will report.
fn scan(code: &[u8]) -> Scan {
    let (arena, interner, mut spans) = (Arena::new(), StrInterner::new(), SpanManager::new());
    let (context, _) = spans.insert_source_context(code.len());
    let mut lexer = Lexer::new(&arena, &arena, &interner, &mut spans, context, code);
    let (mut imports, mut import_is_code) = (BTreeMap::<String, bool>::new(), None);
    while let Ok(token) = lexer.next_token() {
        import_is_code = match (token.kind, import_is_code) {
            (TokenKind::EndOfFile, _) => break,
            (TokenKind::Whitespace | TokenKind::Comment, unchanged) => unchanged,
            (TokenKind::Simple(STokenKind::Import), _) => Some(true),
            (TokenKind::Simple(STokenKind::Importstr | STokenKind::Importbin), _) => Some(false),
            (TokenKind::String(path), Some(is_code)) => {
                *imports.entry(path.to_owned()).or_default() |= is_code;
                None
            }
            _ => None,
        };
    }
    Scan {
        imports: imports.into_iter().collect(),
        has_skip_marker: String::from_utf8_lossy(code).contains(SKIP_MARKER),
    }
}
