//! How two versions of a pipeline differ, and what that means for a run which stands at one of its nodes.

use std::collections::{BTreeMap, HashMap};

use baton_text::yaml::{Document, child};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

use super::{Bundle, Node, Pipeline, admit};

/// The new name of each node that has been renamed.
pub type Renames = BTreeMap<String, String>;

#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub old: &'a Pipeline,
    pub new: &'a Pipeline,
    pub renames: &'a Renames,
}

/// What one node does, before and after, as it is written.
pub struct NodeEdit<'a> {
    pub old: &'a Value,
    pub new: &'a Value,
}

impl NodeEdit<'_> {
    /// `pointer` is a JSON pointer into the node's fields. The empty one stands for all of them.
    pub fn changes(&self, pointer: &str) -> bool {
        self.old.pointer(pointer) != self.new.pointer(pointer)
    }
}

impl Pipeline {
    /// A node's fields, with the agent and the inputs that it names, and without its own name or those of its targets.
    fn written(&self, node: &str) -> &Value {
        let nodes = self.written.get_or_init(|| {
            let document = Document::parse(&self.source.file, &self.source.text);
            let file = document.as_ref().map_or(&Value::Null, Document::value);
            let read = |written: &Value| {
                let node = self.nodes.get(&baton_text::plain(&written["name"]))?;
                let mut fields = written.clone();
                for (path, ..) in &node.outline.targets {
                    fields.pointer_mut(&path.iter().fold(String::new(), |at, step| child(&at, step))).map(Value::take);
                }
                fields.as_object_mut()?.retain(|name, _| !matches!(&**name, "name" | "description" | "position"));
                fields["agent"] = file["agents"][baton_text::plain(&written["agent"])].clone();
                let inputs = node.outline.writes.iter().filter_map(|(_, key)| Some((key, file["inputs"].get(key)?)));
                fields["(inputs)"] = inputs.map(|(key, input)| (key, input.clone())).collect();
                Some((node.header.name.clone(), fields))
            };
            file["nodes"].as_array().into_iter().flatten().filter_map(read).collect()
        });
        nodes.get(node).unwrap_or(&Value::Null)
    }

    /// The nodes that a run at `node` may yet enter.
    fn ahead_of<'a>(&'a self, node: &str) -> IndexSet<&'a str> {
        let next = self.nodes.get(node).into_iter().flat_map(Node::targets);
        self.reachable(next.chain(self.header.finally.as_deref()), None)
    }

    /// The nodes that a run may pass on its way to `node`, before it first gets there.
    fn before<'a>(&'a self, node: &str) -> IndexSet<&'a str> {
        let mut sources = HashMap::<_, Vec<_>>::new();
        for name in self.reachable(self.entry(), Some(node)) {
            self.nodes[name].targets().for_each(|target| sources.entry(target).or_default().push(name));
        }
        let (mut found, mut pending) = (IndexSet::new(), sources.remove(node).unwrap_or_default());
        while let Some(name) = pending.pop() {
            found.insert(name);
            pending.extend(sources.remove(name).into_iter().flatten());
        }
        found
    }

    fn is_written_by_a_node(&self, key: &str) -> bool {
        self.nodes.values().any(|node| node.outline.written_keys().any(|written| written == key))
    }
}

impl<'a> Edit<'a> {
    /// The name that the old version's `node` has in the new one.
    pub fn name_of<'n>(&self, node: &'n str) -> &'n str
    where
        'a: 'n,
    {
        self.renames.get(node).filter(|to| self.new.nodes.contains_key(*to)).map_or(node, String::as_str)
    }

    /// The old version's name of the new one's `node`, if it had that node.
    fn former(&self, node: &str) -> Option<&'a str> {
        let renamed = self.renames.iter().filter(|(_, to)| *to == node).map(|(from, _)| from.as_str());
        let found = renamed.chain([node]).filter_map(|name| self.old.nodes.get_key_value(name));
        found.map(|(name, _)| name.as_str()).find(|name| self.name_of(name) == node)
    }

    pub fn of_node(&self, old_name: &str) -> NodeEdit<'a> {
        NodeEdit { old: self.old.written(old_name), new: self.new.written(self.name_of(old_name)) }
    }

    /// Each node that is gone, with the new node that does the same, if there is one.
    pub fn lost_nodes(&self) -> IndexMap<&'a str, Option<&'a str>> {
        let added = self.added_nodes();
        let lost = self.old.nodes.keys().filter(|name| !self.new.nodes.contains_key(self.name_of(name)));
        lost.map(|name| (&**name, added.iter().copied().find(|it| self.new.written(it) == self.old.written(name))))
            .collect()
    }

    pub fn added_nodes(&self) -> Vec<&'a str> {
        self.new.nodes.keys().map(String::as_str).filter(|name| self.former(name).is_none()).collect()
    }

    /// The steps from `node` on that would not do the same any more, by their old names.
    pub fn changes_from(&self, node: &'a str, (old, new): (&Bundle, &Bundle)) -> Vec<&'a str> {
        let text = |bundle: &Bundle, name: &str| {
            let family = Bundle::family_of(bundle.find(name, None)?, bundle.pipelines());
            Some(Vec::from_iter(family.iter().map(|it| it.source.text.clone())))
        };
        let constant = |pipeline: &'a Pipeline, key: &String| pipeline.header.defaults().get(key);
        let has_changed = |name: &&str| {
            let (Some(was), Some(is)) = (self.old.nodes.get(*name), self.new.nodes.get(self.name_of(name))) else {
                return true;
            };
            self.of_node(name).changes("")
                || was.targets().map(|target| self.name_of(target)).ne(is.targets())
                || is.outline.read_keys().any(|key| constant(self.old, &key) != constant(self.new, &key))
                || is.outline.children.iter().any(|it| text(old, &it.name) != text(new, &it.name))
        };
        IndexSet::from([node]).union(&self.old.ahead_of(node)).copied().filter(has_changed).collect()
    }

    /// The state of a run at `node`, under the new declarations. The error says why it cannot go on with it.
    pub(crate) fn state(&self, node: &str, state: &Map<String, Value>) -> Result<Map<String, Value>, String> {
        let (old, new) = (&self.old.header, &self.new.header);
        let ahead = self.new.ahead_of(self.name_of(node));
        let remaining = || ahead.iter().copied().chain([self.name_of(node)]).map(|name| &self.new.nodes[name]);
        let is_read = |key: &str| remaining().any(|node| node.outline.read_keys().any(|read| read == key));
        let is_yet_to_come = |key: &str| remaining().any(|node| node.outline.written_keys().any(|it| it == key));
        for passed in self.new.before(self.name_of(node)) {
            for key in self.new.nodes[passed].outline.written_keys() {
                let was_set = state.get(&key) != old.defaults().get(&key) || self.old.is_written_by_a_node(&key);
                if !was_set && is_read(&key) && !is_yet_to_come(&key) {
                    return Err(format!("It lacks `{key}`, which the earlier step `{passed}` now sets."));
                }
            }
        }
        let is_new_input = |key: &String| new.inputs[key].required && !old.inputs.contains_key(key);
        let is_unset = |key: &String| !state.contains_key(key) && !new.defaults().contains_key(key);
        if let Some(key) =
            new.inputs.keys().find(|key| is_new_input(key) && is_unset(key) && is_read(key) && !is_yet_to_come(key))
        {
            return Err(format!("It lacks the new required input `{key}`."));
        }
        // A key that has gone while another has come may well have been renamed.
        let is_lost = |key: &&String| old.key(key).is_some() && new.key(key).is_none() && !state[*key].is_null();
        let is_new = |key: &&String| old.key(key).is_none() && !state.contains_key(*key);
        let needed = new.keys().map(|(key, _)| key).filter(is_new).find(|key| is_read(key) && !is_yet_to_come(key));
        if let Some((lost, needed)) = state.keys().find(is_lost).zip(needed) {
            return Err(format!("It has `{lost}`, which is gone, and lacks `{needed}`, which is new."));
        }
        // A default that nothing can have replaced is a setting of the pipeline's, and follows the file.
        let is_setting = |key: &str, value: &Value| {
            old.state.contains_key(key) && old.defaults().get(key) == Some(value) && !self.old.is_written_by_a_node(key)
        };
        let mut upgraded = Map::new();
        for (key, value) in state {
            let value = new.defaults().get(key).filter(|it| *it != value && is_setting(key, value)).unwrap_or(value);
            let is_retyped = new.key(key).map(|it| it.kind) != old.key(key).map(|it| it.kind);
            let value = if is_retyped { admit(new, key, value.clone()) } else { Ok(value.clone()) };
            upgraded.insert(key.clone(), value.map_err(|reason| format!("Its state does not fit: {reason}."))?);
        }
        let is_added = |key: &str| key != "messages" && !old.defaults().contains_key(key);
        for (key, default) in new.defaults().iter().filter(|(key, _)| is_added(key)) {
            upgraded.entry(key).or_insert_with(|| default.clone());
        }
        Ok(upgraded)
    }

    /// What a run at `node` has passed, and so will not get of this edit. The error says why it cannot go on at all.
    pub(crate) fn check_way(&self, node: &str) -> Result<Vec<String>, String> {
        let here = self.name_of(node);
        let (is_ahead, is_before) = (self.new.ahead_of(here), self.new.before(here));
        let (twins, mut notes) = (self.lost_nodes(), Vec::new());
        for passed in self.old.before(node) {
            let name = twins.get(passed).copied().flatten().unwrap_or(self.name_of(passed));
            if is_ahead.contains(name) && !is_before.contains(name) {
                return Err(format!("It is past `{passed}`, which now comes after `{here}` and would be done again."));
            }
            if is_before.contains(name) && !twins.contains_key(passed) && self.of_node(passed).changes("") {
                let is_choice = self.new.nodes[name].outline.routes_itself;
                let more = if is_choice { " The run stays on the way that it took, even past a task." } else { "" };
                notes.push(format!("`{name}` has changed, but is not done again.{more}"));
            }
        }
        let was_before = self.old.before(node);
        let is_twin = |name: &str| twins.values().any(|twin| *twin == Some(name));
        for name in
            is_before.iter().filter(|it| !is_twin(it) && self.former(it).is_none_or(|it| !was_before.contains(it)))
        {
            let outline = &self.new.nodes[*name].outline;
            if outline.opens_tasks || !outline.children.is_empty() {
                return Err(format!(
                    "It would skip `{name}`, which now comes before `{here}` and may need an approval."
                ));
            }
            notes.push(format!("`{name}` now comes before `{here}`, and is skipped."));
        }
        Ok(notes)
    }
}

impl Bundle {
    /// Refuses if a node that acts on the world is gone from behind a run while one of its type is new ahead, since it may
    /// have been moved there. `places` has the pipeline and the node of each active run of the family.
    pub(crate) fn check_moves(&self, new: &Self, renames: &Renames, places: &[(&str, &str)]) -> Result<(), String> {
        let places_in = |pipeline: &Pipeline| {
            Vec::from_iter(places.iter().filter(|(name, _)| *name == pipeline.name).map(|(_, node)| *node))
        };
        let (mut gone, mut added) = (Vec::new(), Vec::new());
        for old in self.pipelines() {
            let (places, edit) = (places_in(old), new.find(&old.name, None).map(|new| Edit { old, new, renames }));
            let is_behind = |name: &str| places.is_empty() || places.iter().any(|at| old.before(at).contains(name));
            let is_gone = |name: &str| edit.is_none_or(|edit| !edit.new.nodes.contains_key(edit.name_of(name)));
            gone.extend(old.nodes.iter().filter(|(name, node)| acts(node) && is_gone(name) && is_behind(name)));
        }
        for new in new.pipelines() {
            let (places, edit) = (places_in(new), self.find(&new.name, None).map(|old| Edit { old, new, renames }));
            let is_ahead = |name: &str| match edit.filter(|_| !places.is_empty()) {
                Some(edit) => places.iter().any(|at| new.ahead_of(edit.name_of(at)).contains(name)),
                None => true,
            };
            let is_new = |name: &str| edit.is_none_or(|edit| edit.former(name).is_none());
            added.extend(new.nodes.iter().filter(|(name, node)| acts(node) && is_new(name) && is_ahead(name)));
        }
        let mut pairs = gone.iter().flat_map(|gone| added.iter().map(move |added| (gone, added)));
        pairs.find(|((_, gone), (_, added))| gone.kind == added.kind).map_or(Ok(()), |((gone, _), (added, _))| {
            Err(format!(
                "It may have done `{gone}`, which is gone, and the new `{added}` could do that again. \
                 If they have nothing to do with each other, make the two changes one after the other."
            ))
        })
    }
}

fn acts(node: &Node) -> bool {
    ["http", "tool", "action", "emit_event"].contains(&node.kind)
}
