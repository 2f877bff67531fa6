/* Names. A directory is an object that maps names to IDs; a new object is an empty one. Each change
 * is durable, and atomic across a power cut. Directories hold no references: deleting what a name
 * leads to is the caller's matter. */
#ifndef TWZ_NAME_H
#define TWZ_NAME_H

#include <stddef.h>
#include <twz/abi/directory.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The persistent root, created on first use. twix shows it as /nvm. NULL on error. */
struct twz_directory *twz_dir_root(void);
int twz_dir_find(struct twz_directory *directory, const char *text, size_t length,
                 struct twz_name *found);
/* -TWZ_EEXIST if the name is taken and `replace` is false */
int twz_dir_add(struct twz_directory *directory, const struct twz_name *name, bool replace);
int twz_dir_remove(struct twz_directory *directory, const char *text, size_t length);
/* Start *cursor at 0. False at the end. */
bool twz_dir_next(struct twz_directory *directory, uint64_t *cursor, struct twz_name *found);

/* Paths such as "/a/b" start at the root. Binding creates the directories on the way, and replaces
 * an earlier binding. */
int twz_name_resolve(const char *path, twz_id *id);
int twz_name_bind(const char *path, twz_id id);
int twz_name_unbind(const char *path);

/* An FOT entry's name goes to the resolver with the entry's number. 0 is twz_name_resolve. Results
 * are cached until a shootdown, which every change to a directory's existing names makes. */
#define TWZ_RESOLVERS 16
typedef int twz_resolver(const char *name, twz_id *id);
int twz_resolver_set(unsigned number, twz_resolver *resolver);

#ifdef __cplusplus
}
#endif

#endif
