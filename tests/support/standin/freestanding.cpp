// freestanding FILE: maps FILE and sleeps, with no libc, so that it builds as a 32-bit and as a static program
// anywhere.
#ifdef __i386__
asm(R"(
  .globl _start
_start:
  mov $5, %eax        # open(argv[1], O_RDONLY)
  mov 8(%esp), %ebx
  xor %ecx, %ecx
  int $0x80
  mov %eax, %edi      # mmap2(0, 4096, PROT_READ, MAP_PRIVATE, file, 0)
  mov $192, %eax
  xor %ebx, %ebx
  mov $4096, %ecx
  mov $1, %edx
  mov $2, %esi
  xor %ebp, %ebp
  int $0x80
  mov $29, %eax       # pause()
  int $0x80
)");
#else
asm(R"(
  .globl _start
_start:
  mov $2, %eax        # open(argv[1], O_RDONLY)
  mov 16(%rsp), %rdi
  xor %esi, %esi
  syscall
  mov %rax, %r8       # mmap(0, 4096, PROT_READ, MAP_PRIVATE, file, 0)
  mov $9, %eax
  xor %edi, %edi
  mov $4096, %esi
  mov $1, %edx
  mov $2, %r10d
  xor %r9d, %r9d
  syscall
  mov $34, %eax       # pause()
  syscall
)");
#endif
