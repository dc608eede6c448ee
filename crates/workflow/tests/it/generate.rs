//! Random workflows that mix every feature whose outcome can depend on timing.

use fastrand::Rng;
use serde_json::{Value, json};
use tiphys_api::workflow::Workflow;

use crate::world::with_spec;

const LEVELS: usize = 3;

struct Generator {
    random: Rng,
    templates: Vec<Value>,
}

pub(crate) fn workflow(seed: u64) -> Workflow {
    let mut generator = Generator { random: Rng::with_seed(seed), templates: Vec::new() };
    let mut spec = json!({"entrypoint": generator.flow(1)});
    if generator.chance(3) {
        spec["parallelism"] = generator.random.usize(1..4).into();
    }
    if generator.chance(8) {
        spec["activeDeadlineSeconds"] = generator.random.usize(3..40).into();
    }
    if generator.chance(3) {
        let arguments = arguments("{{workflow.status}} {{workflow.outputs.parameters.g}}");
        spec["hooks"]["exit"] = json!({"template": generator.template(LEVELS - 1), "arguments": arguments});
    }
    if generator.chance(6) {
        let expression =
            generator.pick(&["workflow.status == 'Running'", "workflow.status == 'Failed'", RACING_CONDITION]);
        spec["hooks"]["watch"] = json!({"template": generator.leaf(), "expression": expression});
    }
    if generator.chance(10) {
        spec["synchronization"] = json!({"mutexes": [{"name": "whole"}]});
    }
    spec["templates"] = generator.templates.into();
    with_spec(spec)
}

const RACING_CONDITION: &str = "len(workflow.outputs?.parameters?.g ?? '') % 2 == 1";

fn arguments(value: &str) -> Value {
    json!({"parameters": [{"name": "in", "value": value}]})
}

impl Generator {
    fn chance(&mut self, one_in: usize) -> bool {
        self.random.usize(..one_in) == 0
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn template(&mut self, level: usize) -> String {
        if level < LEVELS && self.chance(3) { self.flow(level + 1) } else { self.leaf() }
    }

    fn add(&mut self, mut template: Value) -> String {
        let name = format!("t{}", self.templates.len());
        template["name"] = name.as_str().into();
        template["inputs"] = json!({"parameters": [{"name": "in", "default": "none"}]});
        if self.chance(5) {
            template["retryStrategy"] = json!({"limit": self.random.usize(..3)});
            if self.chance(2) {
                template["retryStrategy"]["backoff"] = json!({"duration": "2s", "factor": 2});
            }
            if self.chance(4) {
                template["retryStrategy"]["backoff"] = json!({"duration": "1s", "maxDuration": "12s"});
            }
        }
        if self.chance(6) {
            let mutexes: Vec<_> =
                ["a", "b"].into_iter().filter(|_| self.chance(2)).map(|it| json!({"name": it})).collect();
            let semaphores =
                vec![json!({"configMapKeyRef": {"name": "limits", "key": "two"}}); usize::from(self.chance(2))];
            template["synchronization"] = json!({"mutexes": mutexes, "semaphores": semaphores});
        }
        if self.chance(12) && template["daemon"].is_null() {
            template["memoize"] = json!({"key": self.pick(&["k1", "k2"]), "cache": {"configMap": {"name": "cache"}}});
        }
        self.templates.push(template);
        name
    }

    fn leaf(&mut self) -> String {
        let mut output = json!({"name": "out", "valueFrom": {"path": "/out", "default": "unset"}});
        if self.chance(4) {
            output["globalName"] = "g".into();
        }
        let says = self.pick(&[
            "{{inputs.parameters.in}}",
            "{{pod.name}}",
            "{{=sprig.randAlpha(4)}}",
            "{{workflow.outputs.parameters.g}}",
        ]);
        let pod =
            |act: &str| json!({"container": {"image": "i", "args": [act, says]}, "outputs": {"parameters": [output]}});
        let mut template = match self.random.usize(..20) {
            0 => json!({"suspend": {"duration": "3s"}}),
            1 => json!({"http": {"url": "{{inputs.parameters.in}}"}}),
            2 => pod("fail"),
            3..=5 => pod("flaky"),
            6..=7 => {
                let mut daemon = pod(self.pick(&["forever", "forever", "flaky"]));
                daemon["daemon"] = true.into();
                daemon
            }
            _ => pod("ok"),
        };
        if self.chance(15) && template["suspend"].is_null() {
            template["timeout"] = "4s".into();
        }
        self.add(template)
    }

    fn flow(&mut self, level: usize) -> String {
        let count = self.random.usize(1..5);
        let mut template = if self.chance(2) { self.steps(level, count) } else { self.dag(level, count) };
        let family = if template["dag"].is_null() { "steps" } else { "tasks" };
        let source = json!({"parameter": format!("{{{{{family}.s0.outputs.parameters.out}}}}"), "default": "lost"});
        template["outputs"] = json!({"parameters": [{"name": "out", "valueFrom": source}]});
        if self.chance(4) {
            template["parallelism"] = self.random.usize(1..3).into();
        }
        if self.chance(6) {
            template["failFast"] = true.into();
        }
        self.add(template)
    }

    fn steps(&mut self, level: usize, count: usize) -> Value {
        let (mut groups, mut earlier) = (vec![Vec::new()], 0);
        for index in 0..count {
            if index > 0 && !self.chance(3) {
                groups.push(Vec::new());
                earlier = index;
            }
            let before = (earlier > 0).then(|| self.random.usize(..earlier));
            groups.last_mut().unwrap().push(self.step(level, "steps", index, before));
        }
        json!({"steps": groups})
    }

    fn dag(&mut self, level: usize, count: usize) -> Value {
        let tasks = (0..count).map(|index| {
            let above: Vec<_> = (0..index).filter(|_| self.chance(2)).collect();
            let mut task = self.step(level, "tasks", index, above.first().copied());
            let terms: Vec<_> =
                above.iter().map(|it| format!("s{it}{}", self.pick(&["", "", "", ".Failed", ".Succeeded"]))).collect();
            task["depends"] = terms.join(self.pick(&[" && ", " && ", " || "])).into();
            task
        });
        json!({"dag": {"tasks": tasks.collect::<Vec<_>>()}})
    }

    /// `before` is a step whose variables this one may use.
    fn step(&mut self, level: usize, family: &str, index: usize, before: Option<usize>) -> Value {
        let mut step = json!({"name": format!("s{index}"), "template": self.template(level)});
        let mut values = ["{{inputs.parameters.in}}", "{{workflow.outputs.parameters.g}}", "{{=sprig.now().Unix()}}"]
            .map(String::from)
            .to_vec();
        if let Some(before) = before {
            values.push(format!("{{{{{family}.s{before}.status}}}}"));
            values.push(format!("{{{{={family}.s{before}.outputs?.parameters?.out ?? 'absent'}}}}"));
        }
        let mut value = values.swap_remove(self.random.usize(..values.len()));
        match self.random.usize(..12) {
            0 => step["withItems"] = json!(["x", 2, {"k": "v"}]),
            1 => step["withSequence"] = json!({"count": self.random.usize(..4)}),
            2 => step["withParam"] = "{{=toJson(0..(sprig.now().Unix() % 3))}}".into(),
            _ => {}
        }
        if step.as_object().unwrap().keys().any(|key| key.starts_with("with")) {
            value += "-{{item}}";
        }
        step["arguments"] = arguments(&value);
        if self.chance(6) {
            step["when"] = self
                .pick(&[
                    "1 == 2",
                    "1 == 1",
                    "{{=sprig.now().Unix() % 2 == 0}}",
                    &format!("{{{{={RACING_CONDITION}}}}}"),
                ])
                .into();
        }
        if self.chance(3) {
            step["continueOn"] = json!({"failed": true});
        }
        if self.chance(8) {
            let arguments = arguments(&format!("{{{{{family}.s{index}.status}}}}"));
            step["hooks"]["exit"] = json!({"template": self.template(level.max(LEVELS - 1)), "arguments": arguments});
        }
        if self.chance(8) {
            let phase = self.pick(&["Pending", "Running", "Succeeded", "Failed"]);
            let expression = format!("{family}.s{index}.status == '{phase}'");
            step["hooks"]["on"] = json!({"template": self.leaf(), "expression": expression});
        }
        step
    }
}
