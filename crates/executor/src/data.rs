//! Data templates: the keys of a store, passed through expressions.

use tiphys_api::workflow::Outputs;
use tiphys_template::{Value, Variables, go};

use crate::store::Address;
use crate::{Error, Executor, Task, expression};

impl Executor {
    /// Runs a data template. Its result is JSON.
    pub async fn evaluate_data(&self, task: &Task) -> Result<Outputs, Error> {
        let wrong_kind = || Error::WrongKind { name: task.template.name.clone(), expected: "data" };
        let data = task.template.data.as_deref().ok_or_else(wrong_kind)?;
        let source = data.source.artifact_paths.as_ref().ok_or(Error::NoDataSource)?;
        let address = Address::of(&source.location, task.repository()).map_err(Error::DataSource)?;
        let keys = self.list(&address).await.map_err(Error::DataSource)?;

        let mut evaluator = expression::evaluator();
        let mut value = Value::list(keys);
        for (step, transformation) in data.transformation.iter().enumerate() {
            if !transformation.expression.is_empty() {
                let mut scope = Variables::new();
                scope.set("data", value);
                let evaluated = evaluator.evaluate(&transformation.expression, &scope);
                value = evaluated.map_err(|source| Error::DataStep { step, source })?;
            }
        }
        // Any value but a string has JSON as its text.
        let json = value.as_str().map_or_else(|| value.to_text(), |text| go::to_json(&text.into()));
        Ok(Outputs { result: Some(json), ..task.template.outputs.clone() })
    }
}
