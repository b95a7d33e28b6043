package race_test

import (
	"testing"

	"github.com/siren/siren/verify/check"
)

func TestGFX1250(t *testing.T) {
	const (
		store   = "ds_store_b32 v1, v0; "
		publish = "s_wait_dscnt 0; "
		barrier = "s_barrier_signal -1; s_barrier_wait -1; "
		copyIn  = "global_load_async_to_lds_b32 v1, v1, s[4:5]; "
		copyOut = "global_store_async_from_lds_b32 v1, v2, s[6:7]; "
		// Each wave copies two rows of 64 bytes, with 64 bytes of padding after each, to 256 times its number.
		tensor = "v_readfirstlane_b32 s13, v1; s_lshl_b32 s13, s13, 1; s_mov_b32 s12, 1; s_mov_b64 s[14:15], s[4:5]; s_mov_b32 s16, 0x1ed20000; " +
			"s_mov_b32 s17, 0; s_lshl_b32 s18, s8, 16; s_lshr_b32 s19, s8, 16; s_or_b32 s19, s19, 0x100000; s_mov_b32 s20, 2; tensor_load_to_lds s[12:15], s[16:23]; "
		// Waves 0 and 2 meet at barrier 1, and waves 1 and 3 at barrier 2.
		pairs = "v_readfirstlane_b32 s9, v0; s_bfe_u32 s9, s9, 0x10005; s_add_co_u32 m0, s9, 0x20001; s_barrier_init m0; s_barrier_join m0; " + barrier
		named = "s_barrier_signal m0; s_barrier_wait 1; "
	)
	read := func(address string) string {
		return "ds_load_b32 v9, " + address + "; s_wait_dscnt 0; global_store_b32 v1, v9, s[6:7]; "
	}
	on := func(code string) kernel {
		return kernel{cpu: "gfx1250", code: code, size: ".reqd_workgroup_size: [128, 1, 1]"}
	}
	assertVerdicts(t, check.Options{}, []verdictCase{
		{"a copy in flight", "error in-flight", on(copyIn + "s_wait_loadcnt 0; " + barrier + read("v2"))},
		{"a copy that is waited for", "", on(copyIn + "s_wait_asynccnt 0; " + barrier + read("v2"))},
		{"a wave's own copy", "error lds-load", on(copyIn + read("v1"))},
		{"a copy out in flight", "error in-flight", on(copyOut + barrier + store)},
		{"a tensor in flight", "error in-flight", on(tensor + "s_wait_asynccnt 0; " + barrier + "v_readfirstlane_b32 s9, v2; s_lshl_b32 s9, s9, 1; v_mov_b32 v3, s9; " + read("v3"))},
		{"a tensor that is waited for", "", on(tensor + "s_wait_tensorcnt 0; " + barrier + read("v2"))},
		{"a tensor's padding", "", on(tensor + "v_mov_b32 v3, 64; " + read("v3"))},
		{"a named barrier", "", on(pairs + store + publish + named + read("v2"))},
		{"a named barrier of other waves", missing, on(pairs + store + publish + named + "v_xor_b32 v3, 0x80, v1; " + read("v3"))},
		{"in flight at a named barrier", "error in-flight", on(pairs + store + named + read("v2"))},
		{"a named barrier with an unknown count", "2 undecided", on("s_barrier_join 1; " + store + publish + "s_barrier_signal 1; s_barrier_wait 1; " + read("v2"))},
	})
}
