################################################################################
#
# twzsim
#
################################################################################

TWZSIM_TOP = $(BR2_EXTERNAL_TWZSIM_PATH)/../..
TWZSIM_SITE = $(TWZSIM_TOP)/guest-linux
TWZSIM_SITE_METHOD = local
TWZSIM_LICENSE = MIT
TWZSIM_INSTALL_STAGING = YES

TWZSIM_INCLUDES = isa/include guest-kernel/abi guest-userspace/libtwz/include
TWZSIM_HEADERS = \
	$(addprefix isa/include/twz/,m5ops.h malloc.h persist.h) \
	$(addprefix guest-userspace/libtwz/include/twz/,bench.h print.h region.h)
TWZSIM_CC = $(TARGET_CC) $(TARGET_CFLAGS) -D_GNU_SOURCE -DTWZ_LINUX \
	$(addprefix -I$(TWZSIM_TOP)/,$(TWZSIM_INCLUDES))

ifeq ($(BR2_PACKAGE_TWZSIM_WORKLOADS),y)
TWZSIM_WORKLOADS = \
	$(addprefix apps/,hashstore kmeans wordcount) \
	$(addprefix studies/,calls fs kv rbtree syscalls)
endif
TWZSIM_MORE_SOURCES_fs = studies/fs/panels.c studies/fs/mixes.c lib/fs/harness.c

define TWZSIM_BUILD_CMDS
	$(TWZSIM_CC) -fPIC -c $(@D)/region.c -o $(@D)/region.o
	$(TARGET_AR) rcs $(@D)/libtwzregion.a $(@D)/region.o
	$(foreach each,$(TWZSIM_WORKLOADS),
		cd $(TWZSIM_TOP)/workloads && $(TWZSIM_CC) $(TARGET_LDFLAGS) -pthread \
			$(each)/main.c $(TWZSIM_MORE_SOURCES_$(notdir $(each))) \
			$(@D)/libtwzregion.a -o $(@D)/twzsim-$(notdir $(each))
	)
endef

define TWZSIM_INSTALL_STAGING_CMDS
	$(INSTALL) -D -m 0644 -t $(STAGING_DIR)/usr/lib $(@D)/libtwzregion.a
	$(INSTALL) -D -m 0644 -t $(STAGING_DIR)/usr/include/twz \
		$(addprefix $(TWZSIM_TOP)/,$(TWZSIM_HEADERS))
endef

define TWZSIM_INSTALL_TARGET_CMDS
	$(foreach each,$(TWZSIM_WORKLOADS),
		$(INSTALL) -D -m 0755 -t $(TARGET_DIR)/usr/bin $(@D)/twzsim-$(notdir $(each))
	)
endef

$(eval $(generic-package))
