; cuvee-dump format=1 atomic-pointers=0 checksum=b752f39fd43ed40b
; ModuleID = 'add'
source_filename = "add"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

@bias = external local_unnamed_addr addrspace(1) global [4 x i8], align 4

; Function Attrs: mustprogress nofree norecurse nounwind null_pointer_is_valid willreturn memory(readwrite, inaccessiblemem: none, target_mem0: none, target_mem1: none)
define protected amdgpu_kernel void @add(ptr addrspace(4) readonly byref([8 x i8]) align 8 captures(none) %0, ptr addrspace(4) readonly byref([4 x i8]) align 4 captures(none) %1) local_unnamed_addr #0 !reqd_work_group_size !5 {
entry:
; ld.param.u64 %out, [out]
  %2 = load i64, ptr addrspace(4) %0, align 8
; cvta.to.global.u64 %out, %out
  %3 = inttoptr i64 %2 to ptr addrspace(1)
; mov.u32 %t, %tid.x
  %4 = tail call range(i32 0, 32) i32 @llvm.amdgcn.workitem.id.x()
; ld.param.u32 %r0, [n]
  %5 = load i32, ptr addrspace(4) %1, align 4
; ld.global.u32 %r1, [bias]
  %6 = load i32, ptr addrspace(1) @bias, align 4
; add.u32 %r0, %r0, %r1
  %7 = add nuw nsw i32 %4, 2000
; add.u32 %r0, %r0, %t
  %8 = add i32 %7, %5
; add.u32 %r0, %r0, 1000
  %9 = add i32 %8, %6
; mul.wide.u32 %d, %t, 4
  %10 = shl nuw nsw i32 %4, 2
; st.global.u32 [%d], %r0
  %11 = zext i32 %10 to i64
  %12 = getelementptr i8, ptr addrspace(1) %3, i64 %11
  store i32 %9, ptr addrspace(1) %12, align 4
; red.global.max.u32 [%out+128], %t
  %13 = getelementptr i8, ptr addrspace(1) %3, i64 128
  %14 = atomicrmw umax ptr addrspace(1) %13, i32 %4 syncscope("agent") monotonic, align 4, !noalias.addrspace !6, !amdgpu.no.remote.memory !7, !amdgpu.no.fine.grained.memory !7
; ret
  ret void
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #1

attributes #0 = { mustprogress nofree norecurse nounwind null_pointer_is_valid willreturn memory(readwrite, inaccessiblemem: none, target_mem0: none, target_mem1: none) "amdgpu-flat-work-group-size"="32,32" "amdgpu-ieee"="false" "amdgpu-max-num-workgroups"="4194304,65535,65535" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "target-cpu"="gfx1100" "target-features"="+wavefrontsize32,-dot7-insts" "uniform-work-group-size"="true" }
attributes #1 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }

!llvm.module.flags = !{!0, !1, !2, !3}
!cuvee.atomic_pointers = !{!4}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
!1 = !{i32 8, !"PIC Level", i32 2}
!2 = !{i32 7, !"Dwarf Version", i32 4}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{i32 0}
!5 = !{i32 32, i32 1, i32 1}
!6 = !{i32 5, i32 6}
!7 = !{}
