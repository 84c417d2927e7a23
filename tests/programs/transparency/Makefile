# Parallel jobs, a second make that shares the job server's descriptors, and a recipe that fails.
all: inner a.sum b.sum c.sum d.sum
	@cat *.sum
	@exit 3

inner:
	@$(MAKE) --no-print-directory -f $(firstword $(MAKEFILE_LIST)) e.sum f.sum g.sum

%.sum:
	@seq -f '$*%g' 20000 | cksum > $@
