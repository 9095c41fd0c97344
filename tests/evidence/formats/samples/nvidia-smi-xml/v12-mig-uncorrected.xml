<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
	<timestamp>Mon Mar  2 10:15:30 2026</timestamp>
	<driver_version>570.10</driver_version>
	<attached_gpus>1</attached_gpus>
	<gpu id="00000000:1B:00.0">
		<product_name>NVIDIA H200</product_name>
		<mig_mode>
			<current_mig>Enabled</current_mig>
		</mig_mode>
		<mig_devices>
			<mig_device>
				<fb_memory_usage>
					<total>17000 MiB</total>
				</fb_memory_usage>
			</mig_device>
		</mig_devices>
		<uuid>GPU-aaaaaaaa-1111-2222-3333-aaaaaaaaaaaa</uuid>
		<clocks_event_reasons>
			<clocks_event_reason_gpu_idle>Not Active</clocks_event_reason_gpu_idle>
			<clocks_event_reason_hw_thermal_slowdown>Active</clocks_event_reason_hw_thermal_slowdown>
		</clocks_event_reasons>
		<fb_memory_usage>
			<total>143771 MiB</total>
		</fb_memory_usage>
		<utilization>
			<gpu_util>N/A</gpu_util>
		</utilization>
		<ecc_errors>
			<volatile>
				<sram_correctable>0</sram_correctable>
				<sram_uncorrectable_parity>1</sram_uncorrectable_parity>
				<sram_uncorrectable_secded>10</sram_uncorrectable_secded>
				<dram_correctable>25</dram_correctable>
				<dram_uncorrectable>100</dram_uncorrectable>
			</volatile>
		</ecc_errors>
		<gpu_power_readings>
			<average_power_draw>N/A</average_power_draw>
			<instant_power_draw>98.75 W</instant_power_draw>
			<current_power_limit>700.00 W</current_power_limit>
		</gpu_power_readings>
		<module_power_readings>
			<current_power_limit>2000.00 W</current_power_limit>
		</module_power_readings>
	</gpu>

</nvidia_smi_log>
