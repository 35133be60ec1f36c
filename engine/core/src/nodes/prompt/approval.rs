//! The task for a tool call that needs approval. Its arguments are the form, so they can be changed.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use crate::{
    call::ToolCall,
    field::{Field, Kind},
    limits,
    pipeline::{Next, TaskOrder},
    task::TaskKind,
};

/// `declared` is the form of a tool that is a pipeline.
pub(super) fn task(call: &ToolCall, role: &str, declared: Option<Vec<Field>>) -> Next {
    let mut form = declared.unwrap_or_else(|| form_of(call));
    for field in &mut form {
        if let Some(value) = call.arguments.get(&field.name).filter(|value| !value.is_null()) {
            field.value = value.clone();
        }
    }
    let instructions = "The assistant wants to make this call. It is made once, with the values as you approve them.";
    let order =
        TaskOrder::new(TaskKind::ToolCall, vec![role.into()], format!("Call {}", call.tool), instructions.into());
    Next::OpenTask(Box::new(TaskOrder { form, ..order }))
}

/// What the approver left empty is left out, unless the model itself passed null.
pub(super) fn arguments(call: &ToolCall, mut fields: Map<String, Value>) -> Value {
    fields.retain(|name, value| !value.is_null() || call.arguments.get(name).is_some_and(Value::is_null));
    fields.into()
}

/// Every argument is shown, even one that the schema does not name, since what is not shown is not approved.
fn form_of(call: &ToolCall) -> Vec<Field> {
    let declared = call.parameters["properties"].as_object().into_iter().flat_map(Map::keys);
    let given = call.arguments.as_object().into_iter().flat_map(Map::keys);
    let names: IndexSet<_> = declared.chain(given).collect();
    names.into_iter().map(|name| field(call, name)).collect()
}

fn field(call: &ToolCall, name: &str) -> Field {
    let (schema, value) = (&call.parameters["properties"][name], &call.arguments[name]);
    let declared = match schema["type"].as_str() {
        Some("array") => Some(Kind::List),
        kind => kind.and_then(|kind| kind.parse().ok()),
    };
    let listed = |list: &Value| list.as_array().cloned();
    Field {
        description: schema["description"].as_str().map(str::to_owned),
        required: !value.is_null()
            && *value != ""
            && listed(&call.parameters["required"]).is_some_and(|all| all.contains(&name.into())),
        multiline: value.as_str().is_some_and(|text| text.contains('\n')),
        options: listed(&schema["enum"]).filter(|options| options.len() <= limits::OPTIONS),
        min: schema["minimum"].as_f64(),
        max: schema["maximum"].as_f64(),
        ..Field::plain(name, declared.or(Kind::of(value)).unwrap_or(Kind::String), Value::Null)
    }
}
