//! Values for a run's state that come from outside.

use serde_json::{Map, Value};

use crate::{
    field::{Entry, Field, FieldFault},
    pipeline::{Header, admit},
    refusal::Refusal,
};

/// Each key must be declared, and an input must keep its rules.
pub fn outside_state(
    header: &Header,
    entries: impl IntoIterator<Item = (String, Entry)>,
) -> Result<Map<String, Value>, Refusal> {
    let (mut state, mut faults) = (Map::new(), Vec::new());
    for (name, entry) in entries {
        let fault = |message: String| FieldFault::new(&name, message);
        let field = match (header.inputs.get(&name), header.state.get(&name)) {
            (Some(input), _) => Ok(Field { required: false, ..Field::before_run(&name, input, header.defaults()) }),
            (None, Some(key)) => Ok(Field::plain(&name, key.kind, Value::Null)),
            (None, None) => Err(fault(format!("The pipeline declares no key `{name}`."))),
        };
        match field.and_then(|field| admit(header, &name, field.accept(&entry)?).map_err(fault)) {
            Ok(value) => _ = state.insert(name, value),
            Err(fault) => faults.push(fault),
        }
    }
    if faults.is_empty() { Ok(state) } else { Err(Refusal::Fields(faults)) }
}
