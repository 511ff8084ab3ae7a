# The simulated runtimes: $(BUILD)/sim/{dnn1,ucp,ucp-later}/app and {dnn1,ucp}/pipeline, each beside its
# libraries.

BUILD ?= build
WARNINGS ?= -Wall -Wextra -Werror

SIM_MK := $(lastword $(MAKEFILE_LIST))
SIM_SRC := $(patsubst %/,%,$(dir $(SIM_MK)))
SIM_OUT := $(BUILD)/sim
SIM_OBJ := $(SIM_OUT)/obj

# Tracers depend on the shape of this code, so it takes none of the user's flags. The -fno options keep
# look-alike operators apart, virtual calls virtual, and dlclose able to unmap; fortifying would rename read.
SIM_CXXFLAGS = -std=c++17 -O2 -fPIC -pthread -fno-ipa-icf -fno-devirtualize -fno-gnu-unique \
	-U_FORTIFY_SOURCE $(WARNINGS) -MMD -MP
SIM_LDFLAGS = -pthread -Wl,-z,lazy -Wl,-rpath,'$$ORIGIN' -Wl,-rpath-link,$(@D)
SIM_LINK_LIBRARY = $(call step,LINK)$(CXX) -shared -s -Wl,-soname,$(@F) -Wl,-z,defs $(SIM_LDFLAGS) \
	$(foreach map,$(filter %.map,$^),-Xlinker --version-script=$(map)) -o $@ $(filter-out %.map,$^)
SIM_LINK_PROGRAM = $(call step,LINK)$(CXX) $(SIM_LDFLAGS) -o $@ $^ -ldl

SIM_VERSIONED := $(SIM_SRC)/runtime/versioned.map
SIM_PLAIN := $(SIM_SRC)/runtime/plain.map

# $(call SIM_OBJECTS,flavour,sources without .cpp)
SIM_OBJECTS = $(patsubst %,$(SIM_OBJ)/$1/%.o,$2)
SIM_FOLDER = $(patsubst $(SIM_SRC)/%.cpp,%,$(wildcard $(SIM_SRC)/$1/*.cpp))
SIM_APP_OBJECTS := $(call SIM_OBJECTS,app,$(call SIM_FOLDER,app))
SIM_BOARD_OBJECTS := $(call SIM_OBJECTS,board,$(call SIM_FOLDER,board))

SIM_FLAGS_app := -g1
SIM_FLAGS_board :=
SIM_FLAGS_media := -fvisibility=hidden
SIM_FLAGS_dnn1 := -fvisibility=hidden
SIM_FLAGS_ucp := -fvisibility=hidden -DSIM_UCP -DSIM_MODEL_NAME_OFFSET=104
SIM_FLAGS_ucp-later := -fvisibility=hidden -DSIM_UCP -DSIM_MODEL_NAME_OFFSET=168 -DSIM_OP_TASK_OFFSET=152

# The entry points are so thin that they would all end in tail calls.
$(foreach file,dnn ucp model,$(SIM_OBJ)/%/$(file).o): SIM_ENTRY_FLAGS := -fno-optimize-sibling-calls

.PHONY: sim
sim: $(foreach runtime,dnn1 ucp ucp-later,$(addprefix $(SIM_OUT)/$(runtime)/,app app-dlopen libbinding.so)) \
	$(SIM_OUT)/dnn1/libplugin.so

# $1 flavour
define SIM_COMPILE_RULE
$(SIM_OBJ)/$1/%.o: $(SIM_SRC)/%.cpp $(SIM_MK)
	@mkdir -p $$(@D)
	$$(call step,CXX)$$(CXX) $$(SIM_CXXFLAGS) $(SIM_FLAGS_$1) $$(SIM_ENTRY_FLAGS) -c -o $$@ $$<
endef

# $1 runtime, $2 file, $3 its sources, $4 the libraries that it needs, $5 version script
define SIM_LIBRARY_RULE
$(SIM_OUT)/$1/$2: $(call SIM_OBJECTS,$1,$3) $(addprefix $(SIM_OUT)/$1/,$4 libsimboard.so) $5
	$$(SIM_LINK_LIBRARY)
endef
SIM_LIBRARY = $(eval $(call SIM_LIBRARY_RULE,$1,$2,$3,$4,$5))

# $1 runtime, $2 its source folder, $3 the libraries that a program links
define SIM_APP_RULES
$(SIM_OUT)/$1/libsimboard.so: $(SIM_BOARD_OBJECTS)
	@mkdir -p $$(@D)
	$$(SIM_LINK_LIBRARY)
$(SIM_OUT)/$1/app: $(SIM_APP_OBJECTS) $(call SIM_OBJECTS,$1,$2/binding) \
		$(addprefix $(SIM_OUT)/$1/,$3 libsimboard.so)
	$$(SIM_LINK_PROGRAM)
$(SIM_OUT)/$1/app-dlopen: $(SIM_APP_OBJECTS) $(SIM_OUT)/$1/libsimboard.so
	$$(SIM_LINK_PROGRAM)
$(call SIM_LIBRARY_RULE,$1,libbinding.so,$2/binding,$3,)
endef

$(foreach flavour,app board media dnn1 ucp ucp-later,$(eval $(call SIM_COMPILE_RULE,$(flavour))))

SIM_HBRT := libhbrt_bayes_aarch64.so
SIM_DNN1_SOURCES := runtime/model runtime/memory $(addprefix dnn1/,dnn layer scheduler steps task)
$(call SIM_LIBRARY,dnn1,libcnn_intf.so.1,dnn1/cnn_intf,,$(SIM_PLAIN))
$(call SIM_LIBRARY,dnn1,$(SIM_HBRT),dnn1/hbrt,,$(SIM_PLAIN))
$(call SIM_LIBRARY,dnn1,libdnn.so,$(SIM_DNN1_SOURCES),$(SIM_HBRT) libcnn_intf.so.1 libhbmem.so.1,$(SIM_VERSIONED))
$(call SIM_LIBRARY,dnn1,libplugin.so,dnn1/plugin,libdnn.so,$(SIM_PLAIN))
$(eval $(call SIM_APP_RULES,dnn1,dnn1,libdnn.so))

# $1 runtime
define SIM_UCP
$(call SIM_LIBRARY,$1,libbpu.so.2,ucp/libbpu,,$(SIM_PLAIN))
$(call SIM_LIBRARY,$1,libhbucp.so,runtime/memory ucp/op ucp/schedule ucp/task ucp/ucp,libhbmem.so.1,$(SIM_VERSIONED))
$(call SIM_LIBRARY,$1,libdnn.so,runtime/model ucp/dnn ucp/dnn_ops,libhbucp.so libbpu.so.2,$(SIM_VERSIONED))
$(call SIM_APP_RULES,$1,ucp,libdnn.so libhbucp.so)
endef
$(foreach runtime,ucp ucp-later,$(eval $(call SIM_UCP,$(runtime))))

# $1 runtime, $2 file, $3 its source under media/, $4 the libraries that it needs
define SIM_MEDIA_RULE
$(SIM_OUT)/$1/$2: $(call SIM_OBJECTS,media,media/$3) $(addprefix $(SIM_OUT)/$1/,$4 libsimboard.so) \
		$(SIM_SRC)/media/media.map
	$$(SIM_LINK_LIBRARY) -ldl
endef
SIM_MEDIA = $(foreach runtime,$1,$(eval $(call SIM_MEDIA_RULE,$(runtime),$2,$3,$4)))
$(call SIM_MEDIA,dnn1 ucp ucp-later,libhbmem.so.1,hbmem,)
$(call SIM_MEDIA,dnn1 ucp,libvpf.so.1,vpf,libhbmem.so.1)
$(call SIM_MEDIA,dnn1 ucp,libmultimedia.so.1,multimedia,)
$(call SIM_MEDIA,dnn1 ucp,libdrm.so.2,drm,)
$(call SIM_MEDIA,dnn1 ucp,libsimv4l2.so,v4l2,)
$(call SIM_MEDIA,dnn1,libhbmedia.so,hbmedia,)

SIM_CAMERA_vpf := libvpf.so.1 libdrm.so.2
SIM_CAMERA_x3 := libhbmedia.so
SIM_CAMERA_v4l2 := libsimv4l2.so
SIM_RUNTIME_dnn1 := libdnn.so
SIM_RUNTIME_ucp := libdnn.so libhbucp.so

# $1 folder, $2 program, $3 camera, $4 runtime or nothing
define SIM_PIPELINE_RULE
sim: $(SIM_OUT)/$1/$2
$(SIM_OUT)/$1/$2: $(call SIM_OBJECTS,app,app/control app/parse app/plant) \
		$(call SIM_OBJECTS,app,$(addprefix pipeline/,main options loads truth camera_$3)) \
		$(if $4,$(call SIM_OBJECTS,$4,pipeline/runtime $4/binding)) \
		$(addprefix $(SIM_OUT)/$1/,$(SIM_CAMERA_$3) $(SIM_RUNTIME_$4) libmultimedia.so.1 libsimboard.so)
	$$(SIM_LINK_PROGRAM)
endef
SIM_PIPELINE = $(eval $(call SIM_PIPELINE_RULE,$1,pipeline$3,$2,$1))$(eval $(call SIM_PIPELINE_RULE,$1,camera$3,$2,))
$(call SIM_PIPELINE,dnn1,vpf,)
$(call SIM_PIPELINE,dnn1,x3,-x3)
$(call SIM_PIPELINE,dnn1,v4l2,-v4l2)
$(call SIM_PIPELINE,ucp,vpf,)
$(call SIM_PIPELINE,ucp,v4l2,-v4l2)

include $(SIM_SRC)/ros2/ros2.mk

-include $(wildcard $(SIM_OBJ)/*/*/*.d)
