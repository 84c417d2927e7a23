CFLAGS ?= -O2 -g -Wall -Wextra
INCLUDES = -Ivendor/include

# The host's functions are left undefined, and come from whichever host loads the plugin.
libmy_plugin.so: plugin.c
	$(CC) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -shared -fPIC -pthread $(LDFLAGS) -o $@ $^ -ldl

plugin_test: test.c
	$(CC) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) -rdynamic $(LDFLAGS) -o $@ $^ -ldl

test: libmy_plugin.so plugin_test
	./plugin_test ./libmy_plugin.so

clean:
	$(RM) libmy_plugin.so plugin_test

.PHONY: test clean
