// A boot sector that runs the static Linux program after it on the disk, since Bochs, which has
// AVX-512, emulates only whole machines. It answers the few system calls that the tests make.
// After the program, which has PROGRAM_BYTES, the disk holds its one argument.
#define TABLES 0x1000
#define SAVED 0x5000
#define FILE 0x2000000
#define HEAP 0x4000000

  .intel_syntax noprefix
  .code16
  cli
  xor ax, ax
  mov ds, ax
  mov es, ax

  // Map the first GiB to itself, in pages of 2 MiB.
  mov di, TABLES
  mov cx, 0x3000
  rep stosb
  mov word ptr [TABLES], TABLES + 0x1003
  mov word ptr [TABLES + 0x1000], TABLES + 0x2003
  mov di, TABLES + 0x2000
  mov eax, 0x83
1:stosd
  scasd
  add eax, 0x200000
  cmp di, TABLES + 0x3000
  jb 1b
  mov eax, TABLES
  mov cr3, eax

  mov eax, 0x40620 // XSAVE, SSE, PAE
  mov cr4, eax
  mov ecx, 0xC0000080
  mov eax, 0x101 // long mode, syscall
  cdq
  wrmsr
  lgdt [descriptors]
  mov eax, 0x80000023
  mov cr0, eax
  ljmp 8, offset long_mode

  .code64
long_mode:
  inc ecx // the segment of system calls
  mov dl, 8
  wrmsr
  inc ecx // and their entry
  mov eax, offset system_call
  cdq
  wrmsr
  xor ecx, ecx
  mov eax, 0xE7 // the registers of x87, SSE, AVX and AVX-512
  xsetbv

  // Read the disk from its second sector, 256 at a time.
  mov edi, FILE
  mov ebx, 0x100
2:mov dx, 0x1F2
  mov eax, ebx
  mov cl, 4
3:out dx, al // the count, then three bytes of the address
  shr eax, 8
  inc edx
  loop 3b
  mov al, 0xE0
  out dx, al
  inc edx
  mov al, 0x20
  out dx, al
4:mov dl, 0xF7
  in al, dx
  test al, 8
  jz 4b
  mov dl, 0xF0
  mov cl, 128
  rep insd
  add ebx, 0x100
  cmp bh, 1
  jne 4b
  cmp edi, FILE + PROGRAM_BYTES + 4096
  jb 2b

  // Move each loadable segment into place.
  mov ebp, FILE
  lea ebx, [rbp + 64]
  movzx edx, word ptr [rbp + 56]
  mov esp, ebp
  push 0 // the auxiliary vector, backwards
  push rdx
  push 5 // AT_PHNUM
  push rbx
  push 3 // AT_PHDR
  push rbp
  push 25 // AT_RANDOM
  push 4096
  push 6 // AT_PAGESZ
5:cmp dword ptr [rbx], 1
  jne 6f
  mov esi, [rbx + 8]
  add esi, ebp
  mov edi, [rbx + 16]
  mov ecx, [rbx + 32]
  rep movsb
6:add ebx, 56
  dec edx
  jnz 5b
  push 0
  push offset isa
  push 0
  push FILE + PROGRAM_BYTES
  push offset isa // any name will do
  push 2
  jmp [rbp + 24]

system_call:
  mov r11, rsp
  mov esp, SAVED
  push rcx
  push rdx
  push rsi
  xchg eax, ecx
  xor eax, eax
  cmp ecx, 10 // mprotect
  je done
  cmp cl, 202 // futex
  je done
  cmp ecx, 79 // getcwd
  je 1f
  cmp ecx, 9 // mmap
  je 2f
  cmp cl, 158 // arch_prctl
  je 3f
  cmp ecx, 1 // write
  je 4f
  cmp cl, 231 // exit_group
  je 5f
  sub rax, 38 // ENOSYS
  jmp done
1:mov word ptr [rdi], '/'
  mov al, 2
  jmp done
2:lea eax, [rsi + 4095]
  and eax, -4096
  xadd [heap], eax
  jmp done
3:mov ecx, 0xC0000100
  xchg eax, esi
  cdq
  wrmsr
  xor eax, eax
  jmp done
4:mov eax, edx
  mov ecx, edx
  mov dx, 0xE9
  rep outsb
done:
  pop rsi
  pop rdx
  pop rcx
  mov rsp, r11
  jmp rcx
5:ud2 // with no handler, this ends the emulation

heap: .long HEAP
isa: .asciz "FUSELET_TEST_ISA=avx512"
descriptors: // the first, which is never used, holds the table's size and address
  .word 15
  .long descriptors
  .word 0
  .quad 0x00209A0000000000
  .org 510
  .word 0xAA55
