# The stand-ins for ROS 2, beside DNN 1.x's libraries. sim.mk includes this.

SIM_ROS := $(SIM_OUT)/dnn1

# $1 file, $2 its source
define SIM_ROS_LIBRARY_RULE
$(SIM_ROS)/$1: $(call SIM_OBJECTS,app,ros2/$2) $(SIM_ROS)/libsimboard.so
	$$(SIM_LINK_LIBRARY) -ldl
endef
$(eval $(call SIM_ROS_LIBRARY_RULE,librmw_implementation.so,implementation))
$(eval $(call SIM_ROS_LIBRARY_RULE,librmw_sim_dds.so,dds))
$(eval $(call SIM_ROS_LIBRARY_RULE,libtracetools.so,tracetools))

# $1 program, $2 further objects, $3 further libraries
define SIM_NODE_RULE
sim: $(SIM_ROS)/$1
$(SIM_ROS)/$1: $(call SIM_OBJECTS,app,app/control app/parse app/plant ros2/node ros2/$1) $2 \
		$(addprefix $(SIM_ROS)/,$3 librmw_implementation.so libtracetools.so libsimboard.so) \
		| $(SIM_ROS)/librmw_sim_dds.so
	$$(SIM_LINK_PROGRAM)
endef
$(eval $(call SIM_NODE_RULE,mipi_cam,$(call SIM_OBJECTS,app,pipeline/camera_vpf),$(SIM_CAMERA_vpf)))
$(eval $(call SIM_NODE_RULE,hobot_codec,,))
$(eval $(call SIM_NODE_RULE,relay,,))
$(eval $(call SIM_NODE_RULE,dnn_node,$(call SIM_OBJECTS,app,pipeline/truth) \
	$(call SIM_OBJECTS,dnn1,pipeline/runtime dnn1/binding),libdnn.so))
