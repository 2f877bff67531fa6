include $(BR2_EXTERNAL_TWZSIM_PATH)/package/twzsim/twzsim.mk
