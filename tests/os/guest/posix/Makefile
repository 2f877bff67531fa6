CFLAGS = -O2 -g -Wall -D_GNU_SOURCE -pthread
posix: $(patsubst %.c,%.o,$(notdir $(wildcard $(VPATH)/*.c)))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lm
