# What other projects' build systems use to find opgen.
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = packaging/opgen.pc

aclocaldir = $(datadir)/aclocal
dist_aclocal_DATA = m4/opgen.m4

cmakedir = $(libdir)/cmake/opgen
cmake_DATA = packaging/opgen-config.cmake packaging/opgen-config-version.cmake
dist_cmake_DATA = packaging/opgen-functions.cmake
EXTRA_DIST += CMakeLists.txt

packaging_templates = packaging/opgen.pc.in packaging/opgen-config.cmake.in \
    packaging/opgen-config-version.cmake.in
EXTRA_DIST += $(packaging_templates)
CLEANFILES += $(pkgconfig_DATA) $(cmake_DATA)

# Not by configure, since the folders are known in full only when make runs.
$(pkgconfig_DATA) $(cmake_DATA): Makefile $(packaging_templates)
	$(AM_V_GEN)$(MKDIR_P) packaging && \
	from_cmake() { $(relative_path) '$(cmakedir)' "$$1"; } && \
	$(SED) -e 's|[@]VERSION@|$(VERSION)|' -e 's|[@]prefix@|$(prefix)|' \
	    -e 's|[@]bindir@|$(bindir)|' -e 's|[@]libdir@|$(libdir)|' \
	    -e 's|[@]includedir@|$(includedir)|' -e 's|[@]opsdir@|$(opsdir)|' \
	    -e "s|[@]to_bindir@|$$(from_cmake '$(bindir)')|" \
	    -e "s|[@]to_libdir@|$$(from_cmake '$(libdir)')|" \
	    -e "s|[@]to_includedir@|$$(from_cmake '$(includedir)')|" \
	    -e "s|[@]to_opsdir@|$$(from_cmake '$(opsdir)')|" \
	    $(srcdir)/$@.in >$@.tmp && mv $@.tmp $@

# The manual keeps the source tree's layout, so that its links to other pages and to examples hold.
manual_files = cd $(srcdir) && for file in *.md docs/*.md docs/peers/* $(EXTRA_DIST); do \
    case $$file in README.md | CHANGELOG.md | docs/* | examples/*) echo "$$file" ;; esac; done

install-data-local:
	@for file in $$($(manual_files)); do \
	    $(MKDIR_P) "$(DESTDIR)$(docdir)/$$(dirname $$file)" && \
	    $(INSTALL_DATA) $(srcdir)/$$file "$(DESTDIR)$(docdir)/$$file" || exit; \
	done

uninstall-local:
	@for file in $$($(manual_files)); do rm -f "$(DESTDIR)$(docdir)/$$file"; done
