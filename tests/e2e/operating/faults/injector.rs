//! The faults.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use baton_testkit::{
    chat::{Fault as ChatFault, Platform},
    model::Reply,
};
use nix::sys::signal::{Signal, kill};
use rand::{
    Rng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use tokio::{task::JoinSet, time::sleep};

use super::{rig::Rig, shop::Fault as ShopFault};

const PAUSE: Duration = Duration::from_millis(420);
/// Longer than every lease.
const FREEZE: Duration = Duration::from_secs(13);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Kill,
    Terminate,
    Freeze,
    PostgresCrash,
    ConnectionsCut,
    AcknowledgementDropped,
    PlatformDown,
    Chat,
    Model,
    Shop,
}

/// Shuffled and dealt again and again, so that even a short run meets every kind.
const DECK: [(Kind, usize); 10] = [
    (Kind::Kill, 5),
    (Kind::Terminate, 1),
    (Kind::Freeze, 1),
    (Kind::PostgresCrash, 1),
    (Kind::ConnectionsCut, 5),
    (Kind::AcknowledgementDropped, 8),
    (Kind::PlatformDown, 1),
    (Kind::Chat, 8),
    (Kind::Model, 4),
    (Kind::Shop, 6),
];

/// How many faults of each kind there were.
#[derive(Default)]
pub struct Tally {
    kinds: BTreeMap<Kind, usize>,
    /// The sends that took effect without Baton hearing so, by room.
    unanswered_sends: BTreeMap<i64, usize>,
}

impl Tally {
    /// Each of these can come between a send and the commit that records it, and so repeat one message in a chat.
    pub fn chances_to_repeat(&self, room: i64) -> usize {
        let unsettling = [Kind::Kill, Kind::Terminate, Kind::Freeze, Kind::PostgresCrash, Kind::ConnectionsCut];
        unsettling.iter().filter_map(|kind| self.kinds.get(kind)).chain(self.unanswered_sends.get(&room)).sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} faults: {:?}", self.kinds.values().sum::<usize>(), self.kinds)
    }
}

/// Returns once everything is up again.
pub async fn wreak(rig: &Arc<Rig>, faults: usize, mut random: StdRng) -> Tally {
    let (mut tally, mut lasting, mut deck) = (Tally::default(), JoinSet::new(), Vec::new());
    for _ in 0..faults {
        if deck.is_empty() {
            deck.extend(DECK.iter().flat_map(|&(kind, copies)| std::iter::repeat_n(kind, copies)));
            deck.shuffle(&mut random);
        }
        let kind = deck.pop().unwrap();
        *tally.kinds.entry(kind).or_default() += 1;
        let slot = random.random_range(0..rig.slots.len());
        match kind {
            Kind::Kill | Kind::Terminate | Kind::Freeze => drop(lasting.spawn(strike(rig.clone(), slot, kind))),
            Kind::PostgresCrash => {
                drop(rig.connect().await);
                kill(rig.postmaster(), *[Signal::SIGKILL, Signal::SIGQUIT].choose(&mut random).unwrap()).unwrap();
            }
            Kind::ConnectionsCut => rig.slots[slot].proxy.cut(),
            Kind::AcknowledgementDropped => rig.slots[slot].proxy.drop_next_acknowledgement(),
            Kind::PlatformDown => {
                drop(lasting.spawn(take_down(rig.clone(), random.random_range(0..rig.platforms.len()))))
            }
            Kind::Chat => spoil_a_send(rig, &mut random, &mut tally),
            Kind::Model => {
                let replies =
                    [Reply::rate_limited(1), Reply::status(503), Reply::hang(), Reply::text("Thou").breaking_off()];
                rig.model.will(replies.into_iter().nth(random.random_range(0..4)).unwrap());
            }
            Kind::Shop => {
                let faults = [ShopFault::TooManyRequests, ShopFault::ServerError, ShopFault::Hang];
                rig.shop.fail_next(*faults.choose(&mut random).unwrap());
            }
        }
        sleep(PAUSE.mul_f64(random.random_range(0.2..1.8))).await;
    }
    lasting.join_all().await;
    // Only those that met a commit count.
    tally
        .kinds
        .insert(Kind::AcknowledgementDropped, rig.slots.iter().map(|slot| slot.proxy.acknowledgements_dropped()).sum());
    tally
}

/// Strikes the first server from `slot` on that is not being struck already.
async fn strike(rig: Arc<Rig>, slot: usize, kind: Kind) {
    let mut slots = rig.slots.iter().cycle().skip(slot);
    let (slot, mut held) = loop {
        let slot = slots.next().unwrap();
        match slot.server.try_lock() {
            Ok(held) => break (slot, held),
            Err(_) => sleep(Duration::from_millis(10)).await,
        }
    };
    let server = held.as_mut().unwrap();
    assert!(server.is_running(), "a server ended by itself");
    match kind {
        Kind::Freeze => {
            server.freeze();
            sleep(FREEZE).await;
            server.thaw();
            // It is left to do whatever harm it can with what it believed before.
            return sleep(Duration::from_secs(2)).await;
        }
        Kind::Terminate => assert_eq!(server.terminate().await, Some(0)),
        _ => {}
    }
    rig.replace_server(slot, &mut held).await;
}

async fn take_down(rig: Arc<Rig>, platform: usize) {
    rig.platforms[platform].chat.set_down(true);
    sleep(Duration::from_secs(1)).await;
    rig.platforms[platform].chat.set_down(false);
}

fn spoil_a_send(rig: &Rig, random: &mut StdRng, tally: &mut Tally) {
    let customer = rig.customers.choose(random).unwrap();
    let venue = &rig.platforms[customer.platform];
    let faults = [
        ChatFault::TooManyRequests(1),
        ChatFault::ServerError,
        ChatFault::Drop,
        ChatFault::DropAfterwards,
        ChatFault::Hang,
    ];
    let fault = *faults.choose(random).unwrap();
    let room = match random.random_range(0..5) {
        0 if fault != ChatFault::Hang => venue.staff_room.clone(),
        // This meets the opening of a ticket's thread.
        1 if venue.chat.platform() == Platform::Discord => venue.lobby.clone(),
        _ => customer.user.dm(),
    };
    venue.chat.fail(&room, fault, 1);
    *tally.unanswered_sends.entry(room.id()).or_default() += usize::from(fault == ChatFault::DropAfterwards);
    customer.speak();
}
