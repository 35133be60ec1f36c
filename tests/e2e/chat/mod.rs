//! The real binary talking to the fake platforms, through serenity and teloxide.

/// Makes a test for each platform out of each of these functions, which take the platform.
macro_rules! on_both_platforms {
    ($($scenario:ident),* $(,)?) => {
        on_both_platforms!(@on discord Discord $($scenario)*);
        on_both_platforms!(@on telegram Telegram $($scenario)*);
    };
    (@on $module:ident $platform:ident $($scenario:ident)*) => {
        mod $module {
            $(#[tokio::test]
            async fn $scenario() {
                super::$scenario(baton_testkit::chat::Platform::$platform).await;
            })*
        }
    };
}

mod actions;
mod approving;
mod attachments;
mod cards;
mod catching_up;
mod commands;
mod connection;
mod content;
mod doctor;
mod documents;
mod edits;
mod fakes;
mod feedback;
mod forms;
mod joins;
mod knowledge;
mod languages;
mod listening;
mod literal_text;
mod markup;
mod network;
mod places;
mod quotas;
mod refunds;
mod relay;
mod replaying;
mod replies;
mod reports;
mod scene;
mod secrets;
mod sending;
mod staff;
mod staffing;
mod tickets;
mod upgrading;
mod waiting;
