libpmulua_la_SOURCES +=
