//! What can be done to a pipeline, and what each edit makes of its value.

use baton_core::{
    Refusal,
    load::{Draft, schema},
    pipeline::{END, Path},
};
use baton_text::{
    shorten,
    yaml::{child, split},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    Literal, Scalar, Shape, as_shown, as_written,
    exits::{ROUTE_TARGET, ROUTES},
    fields::{gone, update},
    lenient::probe,
    literal::retype,
    load_leniently,
    renaming::check_key_rename,
    rewrite::rewrite,
};

/// The text of a new pipeline.
pub const BLANK: &str = "nodes: []\n";

/// `at` is a JSON pointer into the file, and `text` is what was typed or chosen.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Edit {
    /// Empty text removes an optional field. On a list's item that has variants, it picks one.
    Set {
        at: String,
        text: String,
    },
    /// Adds an item to a list, or the key `text` to a map.
    Add {
        at: String,
        text: String,
    },
    Remove {
        at: String,
    },
    /// Swaps an item of a list with the one before it.
    Raise {
        at: String,
    },
    /// Gives an entry of a map the key `text`.
    RenameKey {
        at: String,
        text: String,
    },
    AddNode {
        kind: String,
    },
    /// What led to the node then leads to `END`.
    RemoveNode {
        node: String,
    },
    RenameNode {
        node: String,
        text: String,
    },
    /// Sets a node's `position`, or with none, leaves its place to the layout.
    Move {
        node: String,
        to: Option<(i32, i32)>,
    },
    MakeEntry {
        node: String,
    },
    /// `field` is that of an [`Exit`](super::Exit). With `text`, it is a map, and `text` the key in it.
    Connect {
        node: String,
        field: String,
        text: Option<String>,
        to: String,
    },
    /// Turns a state key on or off among those that a node shows its model.
    Show {
        node: String,
        key: String,
        on: bool,
    },
}

/// The pointers that an edit has changed, each with what it is now, or `None` if its value is gone. What is under a
/// pointer moves with it. With them, a further edit that was made on the old form still finds its place.
pub type Moves = Vec<(String, Option<String>)>;

#[derive(Debug, Default)]
pub struct Edited {
    pub text: String,
    /// The node that was added or renamed.
    pub node: Option<String>,
    /// The pointer to what was added, and is still to be filled in.
    pub added: Option<String>,
    /// Something else that the edit changes, which whoever made it must be told.
    pub notice: Option<String>,
    pub moves: Moves,
}

pub fn can_start(kind: &str) -> bool {
    kind != "router"
}

pub fn can_be_shown_keys(kind: &str) -> bool {
    schema::node_schema(kind).is_some_and(|node| node["properties"].get("input").is_some())
}

/// Refuses, rather than give a text that does not read as the edit meant.
pub fn apply(text: &str, edit: &Edit) -> Result<Edited, Refusal> {
    let shown = as_shown(text);
    let draft = load_leniently("", &shown).map_err(|_| invalid("The YAML cannot be read. Mend it first, or undo."))?;
    let mut work = Work { value: draft.document.value().clone(), draft: &draft, edited: Edited::default() };
    work.carry_out(edit)?;
    let edited = rewrite(&shown, draft.document.value(), &work.value)?;
    Ok(Edited { text: as_written(&edited, text), ..work.edited })
}

pub(super) fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::Invalid(message.into())
}

/// The pointer to `path` in the value at `parent`.
pub fn pointer(parent: &str, path: &Path) -> String {
    path.iter().fold(parent.to_owned(), |pointer, step| child(&pointer, step))
}

fn declares_keys(map: &str) -> bool {
    matches!(map, "/state" | "/inputs")
}

fn unused_key<'a>(map: &Map<String, Value>, key: &'a str) -> Result<&'a str, Refusal> {
    match key.trim() {
        "" => Err(invalid("Type a name first.")),
        key if map.contains_key(key) => Err(invalid(format!("There is already a “{}” here.", shorten(key, 64)))),
        key => Ok(key),
    }
}

pub(super) struct Work<'a> {
    pub draft: &'a Draft,
    pub value: Value,
    /// All but its text.
    pub edited: Edited,
}

impl<'a> Work<'a> {
    fn carry_out(&mut self, edit: &Edit) -> Result<(), Refusal> {
        match edit {
            Edit::Set { at, text } => self.set(at, text),
            Edit::Add { at, text } => self.add(at, text),
            Edit::Remove { at } => self.remove(at),
            Edit::Raise { at } => self.raise(at),
            Edit::RenameKey { at, text } => self.rename_key(at, text),
            Edit::AddNode { kind } => self.add_node(kind),
            Edit::RemoveNode { node } => {
                self.redirect(node, None)?;
                self.remove(self.place_of(node)?)
            }
            Edit::RenameNode { node, text } => self.rename_node(node, text.trim()),
            Edit::Move { node, to } => {
                let position = to.map(|(x, y)| json!({ "x": x, "y": y }));
                self.put(&child(self.place_of(node)?, "position"), position.unwrap_or_default())
            }
            Edit::MakeEntry { node } => self.make_entry(node),
            Edit::Connect { node, field, text, to } => self.connect(node, field, text.as_deref(), to),
            Edit::Show { node, key, on } => self.show(node, key, *on),
        }
    }

    pub fn place_of(&self, node: &str) -> Result<&'a str, Refusal> {
        self.draft.pointers.get(node).map(String::as_str).ok_or_else(gone)
    }

    pub fn put(&mut self, at: &str, new: Value) -> Result<(), Refusal> {
        update(&mut self.value, at, |_, value| {
            *value = new;
            Ok(())
        })
    }

    fn set(&mut self, at: &str, text: &str) -> Result<(), Refusal> {
        let literal = Literal::at(&self.value, at);
        update(&mut self.value, at, |schema, value| {
            *value = match Shape::of(schema, value) {
                Shape::Variants { variants, .. } => {
                    Shape::seed(variants.iter().find(|(name, _)| name == text).ok_or_else(gone)?.1)
                }
                Shape::Scalar(Scalar::Json) => literal.read(text),
                shape => shape.read(text),
            };
            Ok(())
        })?;
        let declaration = at.strip_suffix("/type").filter(|at| split(at).is_some_and(|(map, _)| declares_keys(map)));
        declaration.and_then(|at| self.value.pointer_mut(at)).into_iter().for_each(retype);
        Ok(())
    }

    /// The pointer to the list that holds the item at `at`, its items, and that item's index.
    fn list_around<'p>(&mut self, at: &'p str) -> Option<(&'p str, &mut Vec<Value>, usize)> {
        let (list, index) = split(at)?;
        let items = self.value.pointer_mut(list)?.as_array_mut()?;
        let index = index.parse().ok().filter(|index| *index < items.len())?;
        Some((list, items, index))
    }

    fn remove(&mut self, at: &str) -> Result<(), Refusal> {
        let mut moves = vec![(at.to_owned(), None)];
        if let Some((list, items, index)) = self.list_around(at) {
            moves.extend((index + 1..items.len()).map(|later| (child(list, later), Some(child(list, later - 1)))));
        }
        self.edited.moves = moves;
        self.put(at, Value::Null)
    }

    fn raise(&mut self, at: &str) -> Result<(), Refusal> {
        let (list, items, index) = self.list_around(at).filter(|(.., index)| *index > 0).ok_or_else(gone)?;
        items.swap(index - 1, index);
        let above = child(list, index - 1);
        self.edited.moves = vec![(at.to_owned(), Some(above.clone())), (above, Some(at.to_owned()))];
        Ok(())
    }

    fn add(&mut self, at: &str, key: &str) -> Result<(), Refusal> {
        let mut added = String::new();
        update(&mut self.value, at, |schema, value| {
            match Shape::of(schema, value) {
                Shape::List { item, .. } => {
                    let mut items = listed(value.take());
                    added = child(at, items.len());
                    items.push(Shape::seed(item));
                    *value = items.into();
                }
                Shape::Map(entry) => {
                    let mut map = value.as_object().cloned().unwrap_or_default();
                    let key = unused_key(&map, key)?;
                    added = child(at, key);
                    map.insert(key.to_owned(), Shape::seed(entry));
                    *value = map.into();
                }
                _ => return Err(gone()),
            }
            Ok(())
        })?;
        if let Some(node) = self.draft.pointers.values().find(|node| at.starts_with(&format!("{node}/"))) {
            self.value.pointer_mut(node).into_iter().for_each(end_loose_targets);
        }
        self.edited.added = Some(added);
        Ok(())
    }

    fn rename_key(&mut self, at: &str, new: &str) -> Result<(), Refusal> {
        let (parent, old) = split(at).ok_or_else(gone)?;
        if declares_keys(parent) && new.trim() != old {
            check_key_rename(self.draft, &old)?;
        }
        let map = self.value.pointer_mut(parent).and_then(Value::as_object_mut).ok_or_else(gone)?;
        let index = map.keys().position(|key| *key == old).ok_or_else(gone)?;
        let value = map.shift_remove(&old).unwrap_or_default();
        let new = unused_key(map, new)?;
        map.shift_insert(index, new.to_owned(), value);
        self.edited.moves = vec![(at.to_owned(), Some(child(parent, new)))];
        Ok(())
    }

    fn add_node(&mut self, kind: &str) -> Result<(), Refusal> {
        let mut node = Shape::seed(schema::node_schema(kind).ok_or_else(|| Refusal::no_such("type of node"))?);
        let names = (1..).map(|count| if count == 1 { kind.to_owned() } else { format!("{kind}_{count}") });
        let name = names.into_iter().find(|name| !self.draft.pointers.contains_key(name)).unwrap_or_default();
        node["name"] = name.clone().into();
        end_loose_targets(&mut node);
        update(&mut self.value, "/nodes", |_, nodes| {
            *nodes = listed(nodes.take()).into_iter().chain([node]).collect();
            Ok(())
        })?;
        if kind == "initial" || (self.draft.pipeline.entry().is_none() && can_start(kind)) {
            self.start_at(&name)?;
        }
        self.edited.node = Some(name);
        Ok(())
    }

    fn make_entry(&mut self, name: &str) -> Result<(), Refusal> {
        match self.draft.pipeline.nodes.get(name).ok_or_else(gone)? {
            node if can_start(node.kind) => self.start_at(name),
            node => Err(invalid(format!("A {} cannot be the entry point.", node.kind))),
        }
    }

    /// A node of type `initial` is an entry point by its type, so it becomes the `script` that does the same.
    fn start_at(&mut self, entry: &str) -> Result<(), Refusal> {
        for (name, _) in
            self.draft.pipeline.nodes.iter().filter(|(name, node)| node.kind == "initial" && *name != entry)
        {
            let at = self.place_of(name)?;
            self.put(&child(at, "type"), "script".into())?;
            // The field is required from now on, so touching it makes it.
            update(&mut self.value, &child(at, "script"), |_, _| Ok(()))?;
        }
        self.put("/entry_point", entry.into())
    }

    fn connect(&mut self, node: &str, field: &str, key: Option<&str>, to: &str) -> Result<(), Refusal> {
        let mut at = format!("{}{field}", self.place_of(node)?);
        if field == ROUTES {
            self.add(&at, "")?;
            at = child(self.edited.added.as_deref().unwrap_or_default(), ROUTE_TARGET);
        } else if let Some(key) = key {
            at = child(&at, unused_key(&Map::new(), key)?);
        }
        self.put(&at, to.into())
    }

    fn show(&mut self, node: &str, key: &str, on: bool) -> Result<(), Refusal> {
        if !self.draft.pipeline.nodes.get(node).is_some_and(|node| can_be_shown_keys(node.kind)) {
            return Err(invalid("Only a node that asks a model is shown keys."));
        }
        let at = child(self.place_of(node)?, "input");
        update(&mut self.value, &at, |_, value| {
            let mut keys = listed(value.take());
            if !on {
                keys.retain(|shown| shown != key);
            } else if !keys.contains(&json!(key)) {
                keys.push(key.into());
            }
            *value = keys.into();
            Ok(())
        })
    }
}

/// The items of a list that may be left out, or written as its only item.
fn listed(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        only => vec![only],
    }
}

/// A way out that has just been made leads to `END`, until it is joined to something.
fn end_loose_targets(node: &mut Value) {
    for (path, _, _) in probe(node).into_iter().flat_map(|node| node.outline.targets) {
        if let Some(target) = node.pointer_mut(&pointer("", &path)).filter(|target| *target == "") {
            *target = END.into();
        }
    }
}
