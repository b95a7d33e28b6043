@g = addrspace(1) global i32 0
@"a b" = addrspace(1) global i32 0
declare void @ext(i32, [40 x i32])
define amdgpu_kernel void @"k 1"(ptr addrspace(1) %p, i32 %x, ptr addrspace(8) %r) !dbg !4 {
  %a = alloca i32, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %a
  %v = call i32 asm sideeffect "v_mov_b32 $0, $1 ; hi, \22x\22\0A s_nop 0", "=v,s,0,~{v7}"(i32 %x, i32 %x), !dbg !7
    #dbg_value(i32 %v, !8, !DIExpression(DW_OP_plus_uconst, 4), !7)
  %c = cmpxchg ptr addrspace(1) @g, i32 %v, i32 3 syncscope("agent") acq_rel monotonic, !dbg !7
  %l = call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %r, i32 %v, i32 0, i32 0)
  store i32 %l, ptr addrspace(1) @"a b", !nontemporal !{i32 1}
  call void @ext(i32 %v, [40 x i32] zeroinitializer), !dbg !7
  ret void
}
define i32 @f([33 x i32] %a) { %x = extractvalue [33 x i32] %a, 32
ret i32 %x }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!4 = distinct !DISubprogram(name: "k", file: !1, type: !5, unit: !0, spFlags: DISPFlagDefinition)
!5 = !DISubroutineType(types: !{})
!7 = !DILocation(line: 3, scope: !4)
!8 = !DILocalVariable(name: "v", scope: !4, file: !1)
