//! Everything that takes part: Postgres, the servers behind their proxies, the fakes, and the people.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use baton_postgres::{Postgres, Purpose};
use baton_testkit::{
    baton::{Api, DatabaseProxy, Project, Server, eventually},
    chat::{FakeChat, Platform, Room, User},
    model::{FakeModel, Reply},
};
use nix::unistd::Pid;
use parking_lot::Mutex;
use serde_json::json;
use sqlx::{Connection, PgConnection};

use super::shop::Shop;

const CUSTOMERS_PER_PLATFORM: usize = 10;
/// In every message, to be looked for in the logs.
pub const PRIVATE_WORD: &str = "msg";

pub struct Rig {
    pub slots: Vec<Slot>,
    pub platforms: Vec<Venue>,
    pub customers: Vec<Customer>,
    pub model: FakeModel,
    pub shop: Shop,
    pub admin_token: String,
    /// The first approves and the second rejects.
    pub manager_tokens: [String; 2],
    pub confirmed: Mutex<Confirmed>,
    /// The output of the servers that have ended.
    pub past_logs: Mutex<String>,
    postgres: Postgres,
    project: Project,
}

/// The place of one server, whose process comes and goes.
pub struct Slot {
    pub proxy: DatabaseProxy,
    /// Locked while a fault is being done to it.
    pub server: tokio::sync::Mutex<Option<Server>>,
    api: Mutex<Api>,
}

pub struct Venue {
    pub chat: FakeChat,
    pub staff_room: Room,
    pub manager: User,
    /// Where the panel is, and who has pressed it.
    pub lobby: Room,
    pub members: Mutex<Vec<User>>,
}

pub struct Customer {
    pub user: User,
    pub platform: usize,
    pub said: Mutex<Vec<String>>,
}

/// What the API has confirmed.
#[derive(Default)]
pub struct Confirmed {
    /// The run of each order.
    pub orders: BTreeMap<i64, String>,
    /// The outcomes that were answered with 200, by task.
    pub decisions: HashMap<String, Vec<String>>,
}

impl Rig {
    pub async fn start(order_pipeline: &str) -> Arc<Self> {
        let project = super::super::project();
        let postgres = Postgres::private(&project.path().join("database"), Purpose::Serve).await.unwrap();
        let (model, shop) = (FakeModel::start().await, Shop::start());
        model.always(|_| Reply::text("Thought over."));
        let (mut platforms, mut customers) = (Vec::new(), Vec::new());
        for (index, platform) in [Platform::Discord, Platform::Telegram].into_iter().enumerate() {
            let chat = FakeChat::start(platform).await;
            project.configure(chat.config());
            let customer = |number| Customer {
                user: chat.user(&format!("Customer {number}")),
                platform: index,
                said: Mutex::default(),
            };
            customers.extend((0..CUSTOMERS_PER_PLATFORM).map(customer));
            platforms.push(Venue {
                staff_room: chat.group("staff"),
                manager: chat.user("Manager"),
                lobby: chat.group("lobby"),
                members: Mutex::default(),
                chat,
            });
        }
        let members: Vec<_> = platforms.iter().map(|it| it.manager.account()).collect();
        let channels: Vec<_> = platforms.iter().map(|it| it.staff_room.address()).collect();
        project.configure_yaml(&model.config()).configure(json!({
            "database": {"url": "${FAULTY_DATABASE}"},
            "secrets": {"SHOP": shop.url},
            "roles": {"managers": {"members": members, "channels": channels}},
            "limits": {"messages_per_minute": 100_000, "open_tasks_per_user": 100_000},
        }));
        project.write(".env", format!("FAULTY_DATABASE='{}'", postgres.url())).pipeline("order", order_pipeline);
        project
            .pipeline("echo", include_str!("pipelines/echo.yaml"))
            .pipeline("shipping", include_str!("pipelines/shipping.yaml"));
        project
            .pipeline("ledger", include_str!("pipelines/ledger.yaml"))
            .pipeline("tick", include_str!("pipelines/tick.yaml"));

        let lobbies: Vec<_> = platforms.iter().map(|it| format!("'{}'", it.lobby.address())).collect();
        project.pipeline("ticket", &include_str!("pipelines/ticket.yaml").replace("LOBBIES", &lobbies.join(", ")));
        let mut slots = Vec::new();
        for _ in 0..3 {
            let proxy = DatabaseProxy::start(postgres.url()).await;
            slots.push(Slot { proxy, server: None.into(), api: Mutex::new(Api::new("", "")) });
        }
        let manager = async |name| project.user_token(name, &["--role", "managers"]).await;
        let (admin_token, manager_tokens) = (project.admin_token().await, [manager("Yes").await, manager("No").await]);
        let (confirmed, past_logs) = Default::default();
        let rig = Self {
            slots,
            platforms,
            customers,
            model,
            shop,
            admin_token,
            manager_tokens,
            confirmed,
            past_logs,
            postgres,
            project,
        };
        for slot in &rig.slots {
            rig.replace_server(slot, &mut *slot.server.lock().await).await;
        }
        rig.introduce_customers().await;
        Arc::new(rig)
    }

    /// Discord keeps nothing for a bot that is away, so Baton can only catch up on chats that it knows.
    async fn introduce_customers(&self) {
        for venue in &self.platforms {
            venue.chat.connected().await;
            venue.lobby.next().await;
        }
        self.customers.iter().for_each(Customer::speak);
        for customer in &self.customers {
            customer.user.dm().shows("heard").await;
        }
    }

    /// Kills the slot's server, and starts others until one stays up, as a supervisor would.
    pub async fn replace_server(&self, slot: &Slot, server: &mut Option<Server>) {
        if let Some(mut old) = server.take() {
            old.kill().await;
            old.exit_status().await;
            self.past_logs.lock().push_str(&old.logs());
        }
        loop {
            match self.project.command(&["serve"]).env("FAULTY_DATABASE", slot.proxy.url()).try_serve().await {
                Ok(new) => {
                    *slot.api.lock() = new.api("");
                    return *server = Some(new);
                }
                Err(output) => {
                    assert!(output.contains("database"), "a server could not start:\n{output}");
                    self.past_logs.lock().push_str(&output);
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
            }
        }
    }

    /// Any one of the servers, which may well be dead.
    pub fn any_api(&self, token: &str) -> Api {
        self.slots[rand::random_range(0..self.slots.len())].api.lock().acting_as(token)
    }

    pub async fn connect(&self) -> PgConnection {
        eventually("Postgres to be up", async || PgConnection::connect(self.postgres.url()).await.ok()).await
    }

    pub fn postmaster(&self) -> Pid {
        let pid_file =
            std::fs::read_to_string(self.project.path().join("database/postgres/server/data/postmaster.pid"));
        Pid::from_raw(pid_file.unwrap().lines().next().unwrap().parse().unwrap())
    }

    pub async fn logs(&self) -> String {
        let mut logs = self.past_logs.lock().clone();
        for slot in &self.slots {
            logs.extend(slot.server.lock().await.as_ref().map(Server::logs));
        }
        logs
    }

    /// Saves the logs and a backup, and says where.
    pub async fn keep_evidence(&self) -> String {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
        std::fs::write(folder.join("servers.log"), self.logs().await).unwrap();
        self.project.run(&["backup", folder.join("database.backup").to_str().unwrap()]).await.success();
        format!("the logs and the database are in {}", folder.display())
    }
}

impl Customer {
    pub fn speak(&self) {
        let mut said = self.said.lock();
        let text = format!("{PRIVATE_WORD}{}", said.len());
        self.user.say(&text);
        said.push(text);
    }
}
