// False sharing: two atomic fields of one static. Run as "NAME SECONDS [pad]".
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::{env, thread, time::Duration};

#[repr(C, align(256))]
struct Traffic {
    sent: AtomicU64,
    received: AtomicU64,
}

#[repr(align(256))]
struct Alone<T>(T);

static TRAFFIC: Traffic = Traffic { sent: AtomicU64::new(0), received: AtomicU64::new(0) };
static RECEIVED: Alone<AtomicU64> = Alone(AtomicU64::new(0));
static STOP: Alone<AtomicBool> = Alone(AtomicBool::new(false));

#[inline(never)]
fn count(counter: &AtomicU64) {
    let mut state = 1u64;
    while !STOP.0.load(Relaxed) {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1);
        counter.fetch_add(state >> 54, Relaxed);
    }
}

fn main() {
    let seconds: f64 = env::args().nth(1).unwrap().parse().unwrap();
    let received = if env::args().nth(2).as_deref() == Some("pad") { &RECEIVED.0 } else { &TRAFFIC.received };
    let threads = [&TRAFFIC.sent, received].map(|counter| thread::spawn(move || count(counter)));
    thread::sleep(Duration::from_secs_f64(seconds));
    STOP.0.store(true, Relaxed);
    for each in threads {
        each.join().unwrap();
    }
}
