/* The numbers of system calls, with those that an architecture or its headers may lack. */
#pragma once

#include <sys/syscall.h>

/* A rule for this number is left out. */
#define NO_SUCH_CALL (-1)

/* A rule for this number also holds for every higher one. No other rule may have such a number. */
#define EVERY_LATER_CALL 470

/* Since Linux 5.1 a new call has the same number on every architecture. */
#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif
#ifndef SYS_setxattrat
#define SYS_setxattrat 463
#define SYS_removexattrat 466
#endif
#ifndef SYS_file_setattr
#define SYS_file_setattr 469
#endif

/* Newer architectures have only the forms that start at a directory's descriptor. */
#ifndef SYS_open
#define SYS_access NO_SUCH_CALL
#define SYS_chmod NO_SUCH_CALL
#define SYS_chown NO_SUCH_CALL
#define SYS_creat NO_SUCH_CALL
#define SYS_dup2 NO_SUCH_CALL
#define SYS_futimesat NO_SUCH_CALL
#define SYS_lchown NO_SUCH_CALL
#define SYS_link NO_SUCH_CALL
#define SYS_lstat NO_SUCH_CALL
#define SYS_mkdir NO_SUCH_CALL
#define SYS_mknod NO_SUCH_CALL
#define SYS_open NO_SUCH_CALL
#define SYS_readlink NO_SUCH_CALL
#define SYS_rename NO_SUCH_CALL
#define SYS_rmdir NO_SUCH_CALL
#define SYS_stat NO_SUCH_CALL
#define SYS_symlink NO_SUCH_CALL
#define SYS_unlink NO_SUCH_CALL
#define SYS_utime NO_SUCH_CALL
#define SYS_utimes NO_SUCH_CALL
#endif
#ifndef SYS_renameat
#define SYS_renameat NO_SUCH_CALL
#endif
