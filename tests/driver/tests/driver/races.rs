//! The race detector, on short PTX programs. Each race stands beside its cure.

use crate::Gpu;
use fused_test_driver::Setting;

/// Runs `body` in both orders, and gives the driver's complaint. `%g` is the address of 256 bytes
/// of global memory, and `s` is a shared word. `%p0`, `%p1`, `%p2` and `%p32` are true in the
/// thread of that number.
fn complaint(blocks: u32, body: &str) -> Option<String> {
    let ptx = format!(
        ".version 9.0 .target sm_75 .entry k(.param .u64 at) {{
            .reg .b32 %r<4>; .reg .b64 %g; .reg .pred %p<33>;
            .shared .align 4 .b8 s[4];
            ld.param.u64 %g, [at];
            mov.u32 %r0, %tid.x; setp.eq.u32 %p0, %r0, 0; setp.eq.u32 %p1, %r0, 1;
            setp.eq.u32 %p2, %r0, 2; setp.eq.u32 %p32, %r0, 32;
            {body} ret;
        }}\0"
    );
    let gpu = Gpu::load(ptx.as_bytes()).unwrap();
    let memory = gpu.upload(&[0u32; 64]);
    let [forward, backward] = [0, 1].map(|reverse| {
        gpu.driver.set(Setting::Reverse, reverse);
        gpu.launch("k", [blocks, 64], &[&[gpu.address(&memory)]]);
        gpu.stream.synchronize().err().map(|_| gpu.driver.message())
    });
    assert_eq!(forward.is_some(), backward.is_some(), "{body}");
    forward
}

#[track_caller]
fn assert_cured(blocks: u32, racing: &str, cured: &str) {
    let message = complaint(blocks, racing).expect(racing);
    assert!(message.contains("a data race"), "{message}");
    assert_eq!(complaint(blocks, cured), None, "{cured}");
}

#[test]
fn only_a_barrier_that_both_threads_pass_orders_them() {
    let (block, warp) = ("bar.sync 0;", "bar.warp.sync -1;");
    let shuffle = "shfl.sync.bfly.b32 %r2, %r0, 1, 31, -1;";
    let pairs = "setp.lt.u32 %p3, %r0, 2; @%p3 bar.warp.sync 3;";
    // Thread 0 meets thread 1, which then meets thread 2.
    let relay = &format!("{pairs} or.pred %p4, %p1, %p2; @%p4 bar.warp.sync 6;");
    for (space, at) in [("global", "%g"), ("shared", "s")] {
        let store = &format!("st.{space}.u32 [{at}], %r0;");
        let load = &format!("ld.{space}.u32 %r1, [{at}];");
        for (first, second) in [(store, load), (load, store), (store, store)] {
            for (other, too_weak, enough) in [
                (32, "", block),
                (32, warp, block),
                (1, shuffle, warp),
                (2, pairs, relay),
            ] {
                let body = |barrier| format!("@%p0 {first} {barrier} @%p{other} {second}");
                assert_cured(1, &body(too_weak), &body(enough));
            }
        }
    }
}

#[test]
fn blocks_share_global_memory_and_not_shared_memory() {
    assert_cured(
        2,
        "bar.sync 0; @%p0 st.global.u32 [%g], %r0; bar.sync 0;",
        "@%p0 st.shared.u32 [s], %r0;",
    );
}

#[test]
fn accesses_race_only_where_their_bytes_overlap() {
    let vector = "@%p0 st.global.v4.u32 [%g], {%r0, %r0, %r0, %r0};";
    let half = "@%p0 st.global.u16 [%g], %r0;";
    for (first, last_byte) in [(vector, 15), (half, 1)] {
        let body = |offset| format!("{first} @%p1 st.global.u8 [%g+{offset}], %r0;");
        assert_cured(1, &body(last_byte), &body(last_byte + 1));
    }
}

#[test]
fn a_write_races_with_any_of_many_readers() {
    let body =
        |barrier| format!("ld.global.u32 %r1, [%g]; {barrier} @%p32 st.global.u32 [%g], %r0;");
    assert_cured(1, &body(""), &body("bar.sync 0;"));
}

#[test]
fn atomics_race_only_with_plain_accesses() {
    let add = "red.global.add.u32 [%g], %r0;";
    assert_cured(2, &format!("{add} @%p0 ld.global.u32 %r1, [%g];"), add);
}

#[test]
fn relaxed_stores_may_race() {
    let store = |order| format!("st.{order}global.u32 [%g], %r0;");
    assert_cured(2, &store(""), &store("relaxed.gpu."));
}

#[test]
fn a_non_coherent_load_must_be_of_memory_that_stays_constant() {
    let load = "ld.global.nc.u32 %r1, [%g];";
    let store = "@%p0 st.global.u32 [%g], %r0;";
    assert_eq!(complaint(2, load), None);
    for (first, second) in [(load, store), (store, load)] {
        let message = complaint(1, &format!("{first} bar.sync 0; {second}")).unwrap();
        let names_both = message.contains("ld.global.nc") && message.contains("st.global");
        assert!(message.contains("non-coherent") && names_both, "{message}");
    }
}
