/* Functions that begin in particular ways. Those that can be hooked add 1 to their argument. */
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

  .section .note.GNU-stack, "", %progbits
  .data
state: .long 0
  .text

#ifdef __x86_64__
  .intel_syntax noprefix
add_one: lea rax, [rdi + 1]; ret

/* As in NVIDIA's drivers 575 and 595. */
  .p2align 4; FUNCTION(framed)
  push rbp; mov rbp, rsp; push r12; sub rsp, 8; cmp dword ptr [rip + state], 0x1234567
  je 1f; lea r12, [rdi + 1]; mov rax, r12; 1: mov r12, [rbp - 8]; leave; ret
END(framed)
  .p2align 4; FUNCTION(guarded)
  cmp dword ptr [rip + state], 0x1234567; je 1f
  push rbp; mov rbp, rsp; sub rsp, 16; call add_one; leave; 1: ret
END(guarded)
  .p2align 4; FUNCTION(branches)
  test edi, edi; jnz 1f; mov eax, 1; ret; .fill 20, 1, 0x90; 1: lea rax, [rdi + 1]; ret
END(branches)
  .p2align 4; FUNCTION(calls)
  endbr64; push rax; call add_one; pop rcx; ret
END(calls)
  .p2align 4; FUNCTION(forwards)
  jmp 1f
END(forwards)
  .p2align 4; 1: jmp add_one
/* Reads its second argument in its second instruction. */
  .p2align 4; FUNCTION(reads)
  xor eax, eax; mov eax, [rsi]; lea rax, [rdi + 1]; ret
END(reads)

/* As in NCCL, which is optimised for size in part: these begin in the last byte of a fetch. */
#define ODD(name) .p2align 4; .fill 15, 1, 0x90; FUNCTION(name)
ODD(odd_push)
  push r15; lea r15, [rdi + 1]; mov rax, r15; pop r15; ret
END(odd_push)
ODD(odd_frame)
  sub rsp, 24; lea rax, [rdi + 1]; add rsp, 24; ret
END(odd_frame)
ODD(odd_test)
  test rdi, rdi; jz 1f; lea rax, [rdi + 1]; ret; 1: mov eax, 1; ret
END(odd_test)
ODD(odd_load)
  mov eax, [rip + state]; lea rax, [rax + rdi + 1]; ret
END(odd_load)
  .p2align 4; .fill 14, 1, 0x90; FUNCTION(odd_second)
  push rbp; mov rbp, rsp; lea rax, [rdi + 1]; leave; ret
END(odd_second)

/* As the loader's notice, which does nothing. */
  .p2align 4; FUNCTION(empty)
  ret
END(empty)
  .p2align 4; FUNCTION(empty_marked)
  endbr64; ret
END(empty_marked)

  .p2align 4; FUNCTION(loops)
  xor eax, eax; 1: inc eax; cmp eax, edi; jle 1b; ret
END(loops)
  .p2align 4; FUNCTION(cramped)
  ret
END(cramped)
  lea rax, [rdi + 1]; ret
  .p2align 4; FUNCTION(watched)
  int3; lea rax, [rdi + 1]; ret
END(watched)

#else
add_one: add x0, x0, 1; ret

  .p2align 4; FUNCTION(framed)
  stp x29, x30, [sp, -16]!; adrp x1, state; mov x29, sp; ldr w1, [x1, :lo12:state]
  add x0, x0, x1; bl add_one; ldp x29, x30, [sp], 16; ret
END(framed)
  .p2align 4; FUNCTION(guarded)
  adrp x1, state; ldr w1, [x1, :lo12:state]; cmp w1, 0; b.ne 1f; tbnz w1, 3, 1f
  add x0, x0, 1; nop; 1: ret
END(guarded)
  .p2align 4; FUNCTION(branches)
  cbnz x0, 1f; mov x0, 1; ret; .fill 5, 4, 0xd503201f; 1: add x0, x0, 1; ret
END(branches)
  .p2align 4; FUNCTION(calls)
  hint 25; stp x29, x30, [sp, -16]!; mov x29, sp; bl add_one; ldp x29, x30, [sp], 16; hint 29; ret
END(calls)
  .p2align 4; FUNCTION(forwards)
  b add_one
END(forwards)
  .p2align 4; FUNCTION(reads)
  nop; ldr w2, [x1]; nop; nop; nop; nop; nop; nop; add x0, x0, 1; ret
END(reads)

  .p2align 4; FUNCTION(loops)
  1: subs x0, x0, 1; b.gt 1b; ret
END(loops)
  .p2align 4; FUNCTION(cramped)
END(cramped)
  add x0, x0, 1; ret
  .p2align 4; FUNCTION(watched)
  brk 0; add x0, x0, 1; ret
END(watched)
#endif
  .p2align 4
