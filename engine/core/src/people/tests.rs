//! What somebody counts as, and whom a note names.

use std::sync::Arc;

use proptest::{prelude::*, test_runner::RngSeed};
use uuid::Uuid;

use super::{Directory, Identity, Person, Roles};
use crate::ids::PersonId;

fn person(number: u128, name: &str) -> Person {
    let (id, accounts) = (PersonId(Uuid::from_u128(number)), vec![format!("discord:{number}").parse().unwrap()]);
    Person { id, name: name.into(), admin: false, disabled: false, roles: vec!["granted".into()], accounts }
}

fn directory(people: Vec<Person>) -> Directory {
    let roles = serde_json::json!({
        "listed": { "members": ["discord:1", "discord:9"] },
        "moderators": { "members": ["discord_role:77"] },
    });
    Directory::new(0, Arc::new(serde_json::from_value::<Roles>(roles).unwrap()), people, Default::default())
}

fn roles_of(directory: &Directory, identity: &str, platform_roles: &[String]) -> Vec<String> {
    directory.principal_of(&identity.parse().unwrap(), "", platform_roles).roles.into_iter().collect()
}

#[test]
fn roles_come_from_admins_the_configuration_and_the_platform() {
    let directory = directory(vec![Person { admin: true, ..person(1, "Ann") }]);
    assert_eq!(roles_of(&directory, "discord:1", &["77".into()]), ["admins", "granted", "listed", "moderators"]);
    assert_eq!(roles_of(&directory, "discord:9", &["78".into()]), ["listed"]);
    assert!(roles_of(&directory, "telegram:1", &[]).is_empty());
}

#[test]
fn somebody_who_is_disabled_holds_nothing_by_any_account() {
    let directory = directory(vec![Person { admin: true, disabled: true, ..person(1, "Ann") }]);
    assert!(roles_of(&directory, "discord:1", &["77".into()]).is_empty());
    assert_eq!(directory.members("listed").len(), 1);
    let unknown = directory.principal_of(&Identity::Person(PersonId(Uuid::max())), "", &["77".into()]);
    assert!(unknown.roles.is_empty() && unknown.check_admin().is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_mention_names_one_person_whatever_surrounds_it(
        name in "[a-zé]{1,8}( [a-z]{1,5})?",
        before in "(\\PC{0,20} )?",
        after in "([,!?)] \\PC{0,20})?",
    ) {
        prop_assume!(!before.contains('@') && !after.contains('@'));
        let directory = directory(vec![person(1, &name), person(2, &format!("{name}-marie"))]);
        for (number, written) in [(1, name.to_uppercase()), (2, format!("{name}-Marie"))] {
            let mentions = directory.mentions(&format!("{before}@{written}{after}"));
            let named: Vec<_> = mentions.people.iter().map(|person| person.id.0.as_u128()).collect();
            prop_assert_eq!((named, mentions.unknown), (vec![number], Vec::new()));
        }
    }
}
