//! How an older definition differs from the served one.

use baton_authoring::editing::Difference;
use baton_core::pipeline::Bundle;
use baton_engine::runs::Succession;
use indexmap::IndexSet;

/// Each pipeline that has changed, by name.
pub fn differences(Succession { pinned, served }: &Succession) -> Vec<(String, Difference)> {
    let text = |bundle: &Bundle, name| bundle.find(name, None).map(|it| it.source.text.clone()).unwrap_or_default();
    let names = IndexSet::<_>::from_iter(pinned.pipelines().iter().chain(served.pipelines()).map(|it| &*it.name));
    let compared =
        names.into_iter().map(|name| (name.to_owned(), Difference::between(&text(pinned, name), &text(served, name))));
    compared.filter(|(_, difference)| !difference.hunks.is_empty()).collect()
}
