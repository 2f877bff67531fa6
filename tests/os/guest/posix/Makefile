CFLAGS = -O2 -g -Wall -D_GNU_SOURCE -pthread
posix: main.o files.o floats.o memory.o processes.o random_files.o signals.o sockets.o threads.o vectors.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lm
