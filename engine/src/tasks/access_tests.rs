//! The access policy says the same in SQL as in Rust, for random tasks and random readers.

use std::collections::{BTreeSet, HashSet};

use baton_core::{
    Settings,
    ids::{ConversationId, PersonId},
    people::{Directory, Identity, Person, Principal},
    task::Task,
};
use baton_postgres::Postgres;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;
use uuid::Uuid;

use super::{
    TaskQuery,
    list_sql::{self, Part},
    sql,
};
use crate::{db::Statement, runs, runtime::Engine};

const ROLES: [&str; 4] = ["billing", "support", "legal", "admins"];

fn some_of<T: ToString>(random: &mut StdRng, all: &[T], share: f64) -> Vec<String> {
    all.iter().filter(|_| random.random_bool(share)).map(T::to_string).collect()
}

fn person(random: &mut StdRng, number: u128) -> Person {
    Person {
        id: PersonId(Uuid::from_u128(number)),
        name: format!("Person {number}"),
        admin: random.random_bool(0.2),
        disabled: random.random_bool(0.1),
        roles: some_of(random, &ROLES[..3], 0.3),
        accounts: random.random_bool(0.6).then(|| format!("telegram:{number}").parse().unwrap()).into_iter().collect(),
    }
}

fn task(random: &mut StdRng, number: u128, readers: &[Principal]) -> Task {
    let aliases: Vec<_> = readers.iter().flat_map(|reader| &reader.aliases).collect();
    let identities: Vec<_> = readers.iter().flat_map(|reader| &reader.identities).collect();
    let assigned_to = identities.choose(random).map(|identity| json!({ "identity": identity, "name": "" }));
    let (is_open, time) = (random.random_bool(0.6), "2030-01-01T00:00:00Z");
    let task = json!({
        "id": Uuid::from_u128(number), "run_id": Uuid::from_u128(number), "conversation_id": Uuid::from_u128(number / 3),
        "pipeline": "refund", "node": "review", "kind": "approval", "priority": "normal", "outcomes": [], "quorum": 1,
        "revision": 1, "opened_at": time, "closed_at": (!is_open).then_some(time),
        "status": if is_open { "open" } else { "expired" },
        "roles": some_of(random, &ROLES, 0.3),
        "excluded": some_of(random, &aliases, 0.03),
        "assigned_to": assigned_to.filter(|_| random.random_bool(0.4)),
    });
    Task { title: "Kettle".into(), ..serde_json::from_value(task).unwrap() }
}

#[tokio::test]
async fn queries_give_exactly_the_tasks_that_the_policy_allows() {
    let random = &mut StdRng::seed_from_u64(1);
    let people: Vec<_> = (1..=30).map(|number| person(random, number)).collect();
    let strangers = (31..34).map(|number| format!("telegram:{number}").parse().unwrap());
    let identities: Vec<_> = people.iter().map(|person| Identity::Person(person.id)).chain(strangers).collect();
    let directory = Directory::new(0, Default::default(), people, Default::default());
    let readers: Vec<_> = identities.iter().map(|identity| directory.principal_of(identity, "Stranger", &[])).collect();
    let tasks: Vec<_> = (1..=300).map(|number| task(random, number, &readers)).collect();

    let server = Postgres::throwaway().await.unwrap();
    let engine = Engine::open(server.url(), Settings::default()).await.unwrap();
    let mut statement = Statement::default();
    sql::insert(&mut statement, &tasks);
    statement.run(&engine.pool).await.unwrap();

    let search = TaskQuery { q: Some("kettle".into()), ..TaskQuery::default() };
    let conversations: Vec<_> = (0..=100).map(|number| ConversationId(Uuid::from_u128(number))).collect();
    let mut sizes = BTreeSet::new();
    for reader in &readers {
        let found = async |query: &TaskQuery, part| {
            let rows = list_sql::list(&engine.pool, reader, query, part, None, tasks.len()).await.unwrap();
            rows.into_iter().map(|(found, _)| found.task.id).collect::<BTreeSet<_>>()
        };
        let visible: BTreeSet<_> = tasks.iter().filter(|task| task.is_visible_to(reader)).map(|task| task.id).collect();
        let all = TaskQuery::default();
        assert_eq!(&found(&all, Part::Open).await | &found(&all, Part::Closed).await, visible, "{reader:?}");
        assert_eq!(found(&search, Part::Wording).await, visible, "{reader:?}");

        let excluding = tasks.iter().filter(|task| task.excludes(reader)).map(|task| task.conversation_id);
        let barred = runs::list_sql::barred(&engine.pool, reader, conversations.clone()).await.unwrap();
        assert_eq!(barred, excluding.collect::<HashSet<_>>(), "{reader:?}");
        sizes.insert(visible.len());
    }
    assert!(sizes.len() > 10 && sizes.contains(&0), "the readers are too much alike: {sizes:?}");
    engine.stop().await;
}
